// Tells one client of the events that it will not get. It belongs to its outbox's thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policy/peer_info.hpp"
#include "wamp/frame.hpp"

namespace spillway::policy {

// Consecutive lost events of one subscription.
struct Gap {
  // One lost event. `why` is a literal.
  Gap(const FrameLabel& lost, std::string_view why)
      : subscription(lost.subscription), topic(lost.pattern), reason(why) {
    note_stream(lost.stream, lost.publication);
  }

  void extend(const Gap& later) {
    dropped += later.dropped;
    reason = later.reason;
    note_stream(later.stream, later.first_publication);
  }

  void extend(const FrameLabel& lost, std::string_view why) {
    ++dropped;
    reason = why;
    note_stream(lost.stream, lost.publication);
  }

  SubscriptionId subscription;
  std::string topic;
  std::uint64_t dropped = 1;
  std::string_view reason;
  // Where the first of them that is stored can be read again.
  std::string stream;
  PublicationId first_publication{};

 private:
  void note_stream(std::string_view name, PublicationId publication) {
    if (!stream.empty() || name.empty()) return;
    stream = name;
    first_publication = publication;
  }
};

// Stock clients hang up on an event that they have not subscribed to. So notices are switched on
// and off by frames in the queue itself, and follow exactly what the client has been told.
class GapNotices {
 public:
  explicit GapNotices(const PeerInfo& peer) : peer_(peer) {}

  static bool is_switch(const Frame& frame) {
    return frame.kind() == FrameKind::gap_notices_on || frame.kind() == FrameKind::gap_notices_off;
  }

  bool enabled() const { return on_gap_ != SubscriptionId{}; }
  FrameRef encode(const Gap& gap) const;

  // Keeps a gap that nobody listens for, for a later subscriber.
  void remember(const Gap& gap);

  // To be called as a switch leaves the queue. Appends the notices that must follow it.
  void pass(const Frame& switch_frame, std::vector<FrameRef>& notices);

 private:
  const PeerInfo& peer_;
  SubscriptionId on_gap_{};
  std::map<SubscriptionId, Gap> untold_;
};

}  // namespace spillway::policy
