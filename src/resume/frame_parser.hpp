// Reads queued frames back. A frame that was on disk or on another node has lost its label, and may
// name a subscription by an id that has changed. Owned by the realm's thread.
#pragma once

#include <functional>

#include "policy/gap.hpp"
#include "realm/pubsub/broker.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::resume {

// Replies are never queued, so a queued frame that is no event is a gap notice.
inline bool is_notice(FrameKind kind) { return kind == FrameKind::reply; }

// A queued gap notice names this subscription. It gets the client's own when it is sent.
inline constexpr SubscriptionId kQueuedNotices{kMaxId};

class FrameParser {
 public:
  using FindSubscription = std::function<const realm::Subscription*(SubscriptionId)>;
  struct Notice {
    policy::Gap gap;
    PublicationId id;
  };

  // Encodes the event again, with a label, for the subscription that `find` gives. The frame is
  // null if there is none. The gap stands for an event that cannot be read.
  Expected<FrameRef, policy::Gap> relabel(Serializer serializer, FrameKind kind,
                                          std::string_view bytes, const FindSubscription& find);

  // Likewise for a frame whose subscription has kept its id. A large one is not copied, because
  // other clients may have read the same bytes from the disk.
  Expected<FrameRef, policy::Gap> relabel(Serializer serializer, const FrameRef& frame,
                                          const FindSubscription& find);

  Notice read_notice(Serializer serializer, std::string_view bytes);

 private:
  // Deeper than any max_nesting, as the event has passed that limit already.
  wamp::Decoder decoder_{1008};
};

}  // namespace spillway::resume
