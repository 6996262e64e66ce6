// The large frames and bases that were read from spill files, so that all backlogs that hold one
// share it in memory again. Used by the spill thread.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "wamp/messages/frame.hpp"

namespace spillway::store {

class FrameCache {
 public:
  using Key = std::pair<std::uint64_t, std::uint32_t>;  // the record's segment and offset

  FrameRef find(const Key& key) const {
    const auto found = frames_.find(key);
    return found == frames_.end() ? nullptr : found->second;
  }

  void insert(const Key& key, const FrameRef& frame) {
    if (added_bytes_ >= kSweepBytes) {
      std::erase_if(frames_, [](const auto& entry) { return entry.second->is_last_reference(); });
      added_bytes_ = 0;
    }
    added_bytes_ += frame->footprint();
    frames_.emplace(key, frame);
  }

  void erase(std::uint64_t segment) {
    frames_.erase(frames_.lower_bound({segment, 0}), frames_.upper_bound({segment, UINT32_MAX}));
  }

 private:
  // Frames that nobody else holds are freed each time that this much has been added.
  static constexpr std::size_t kSweepBytes = std::size_t{4} << 20;

  std::map<Key, FrameRef> frames_;
  std::size_t added_bytes_ = 0;
};

}  // namespace spillway::store
