// Encodes the gap notices of one outbox, and holds them back while its client has not subscribed to
// them. Owned by the outbox's thread.
#pragma once

#include <vector>

#include "policy/gap.hpp"
#include "policy/peer_info.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::policy {

// The EVENT for the subscription `on_gap`. Its kind is `reply`, since no account counts it.
FrameRef encode_gap_notice(const Gap& gap, const PeerInfo& peer, SubscriptionId on_gap,
                           PublicationId id);

// Stock clients disconnect on an event that they have not subscribed to. So notices are switched on
// and off by frames in the queue itself, exactly where the client sees SUBSCRIBED or UNSUBSCRIBED.
class GapNotices {
 public:
  explicit GapNotices(const PeerInfo& peer) : peer_(peer) {}

  static bool is_switch(const Frame& frame) {
    return frame.kind() == FrameKind::gap_notices_on || frame.kind() == FrameKind::gap_notices_off;
  }

  bool enabled() const { return gap_subscription_ != SubscriptionId{}; }
  // For an outbox that has no switch frames.
  void enable(SubscriptionId on_gap) { gap_subscription_ = on_gap; }
  FrameRef encode(const Gap& gap) const;

  // Stores a gap while notices are off, to be sent when the client subscribes to them.
  void defer(Gap gap) { deferred_.add_bounded(std::move(gap)); }

  // Call this when a switch frame leaves the queue. Appends the deferred notices that must follow
  // it.
  void apply_switch(const Frame& switch_frame, std::vector<FrameRef>& notices);

 private:
  const PeerInfo& peer_;
  SubscriptionId gap_subscription_{};
  DeferredGaps deferred_;
};

}  // namespace spillway::policy
