#include "policy/gap_notices.hpp"

#include "wamp/codec/encoder.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::policy {
namespace {

// Beyond this many subscriptions, deferred gaps are merged into one that has no subscription.
constexpr std::size_t kMaxDeferredGaps = 4096;

FrameRef encode_notice(Serializer serializer, SubscriptionId gap_subscription,
                       const Value& notice) {
  const auto payload = wamp::OwnedPayload::from(Value::array({notice}), {}, serializer).value();
  return wamp::encode(
      serializer,
      wamp::Event{gap_subscription, wamp::random_id<PublicationId>(), {}, payload.view()});
}

}  // namespace

FrameRef GapNotices::encode(const Gap& gap) const {
  Value notice = gap.to_notice();
  FrameRef frame = encode_notice(peer_.serializer, gap_subscription_, notice);
  if (frame->size() <= peer_.max_message) return frame;
  notice["topic"] = nullptr;
  return encode_notice(peer_.serializer, gap_subscription_, notice);
}

void GapNotices::defer(Gap gap) {
  if (deferred_.size() >= kMaxDeferredGaps && !deferred_.contains(gap.subscription)) {
    gap.subscription = {};
    gap.topic.clear();
  }
  deferred_.add(std::move(gap));
}

void GapNotices::apply_switch(const Frame& switch_frame, std::vector<FrameRef>& notices) {
  const bool on = switch_frame.kind() == FrameKind::gap_notices_on;
  gap_subscription_ = on ? switch_frame.label().subscription : SubscriptionId{};
  if (!on) return;
  for (const auto& [subscription, gap] : deferred_.take()) notices.push_back(encode(gap));
}

}  // namespace spillway::policy
