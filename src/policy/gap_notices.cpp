#include "policy/gap_notices.hpp"

#include "wamp/codec/encoder.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::policy {

FrameRef encode_gap_notice(const Gap& gap, const PeerInfo& peer, SubscriptionId on_gap,
                           PublicationId id) {
  const auto encode = [&](const Value& notice) {
    const auto payload =
        wamp::OwnedPayload::from(Value::array({notice}), {}, peer.serializer).value();
    return wamp::encode(peer.serializer, wamp::Event{on_gap, id, {}, payload.view()},
                        {.publication = id});
  };
  Value notice = gap.to_notice();
  FrameRef frame = encode(notice);
  if (frame->size() <= peer.max_message) return frame;
  notice["topic"] = nullptr;
  return encode(notice);
}

FrameRef GapNotices::encode(const Gap& gap) const {
  return encode_gap_notice(gap, peer_, gap_subscription_, wamp::random_id<PublicationId>());
}

void GapNotices::apply_switch(const Frame& switch_frame, std::vector<FrameRef>& notices) {
  const bool on = switch_frame.kind() == FrameKind::gap_notices_on;
  gap_subscription_ = on ? switch_frame.label().subscription : SubscriptionId{};
  if (!on) return;
  for (const auto& [subscription, gap] : deferred_.take()) notices.push_back(encode(gap));
}

}  // namespace spillway::policy
