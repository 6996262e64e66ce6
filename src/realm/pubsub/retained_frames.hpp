// The frames of large retained events that are still on their way to some subscriber. Later
// subscribers share their payload, so a crowd that stalls holds each event once. Owned by the
// realm's thread.
#pragma once

#include <map>
#include <tuple>

#include "base/timers.hpp"
#include "wamp/messages/frame.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::realm {

class RetainedFrames {
 public:
  // The last says whether the subscription is a pattern, whose events name their topic.
  using Key = std::tuple<PublicationId, Serializer, bool>;

  static constexpr std::size_t kMinSize = std::size_t{16} << 10;

  explicit RetainedFrames(Timers& timers) : sweep_(timers, [this] { sweep(); }) {}

  FrameRef find(const Key& key) const {
    const auto found = frames_.find(key);
    return found == frames_.end() ? nullptr : found->second;
  }

  void add(const Key& key, const FrameRef& frame) {
    if (!frame || !frames_.try_emplace(key, frame).second) return;
    added_bytes_ += frame->size();
    if (added_bytes_ > kBytesBetweenSweeps || !sweep_.running()) sweep();
  }

 private:
  static constexpr std::size_t kBytesBetweenSweeps = std::size_t{8} << 20;

  void sweep() {
    std::erase_if(frames_, [](const auto& entry) { return entry.second->is_last_reference(); });
    added_bytes_ = 0;
    if (!frames_.empty()) sweep_.start(std::chrono::seconds(1));
  }

  std::map<Key, FrameRef> frames_;
  std::size_t added_bytes_ = 0;
  Timer sweep_;
};

}  // namespace spillway::realm
