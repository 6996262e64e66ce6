#include "policy/gap_notices.hpp"

#include "wamp/encoder.hpp"
#include "wamp/random_id.hpp"

namespace spillway::policy {
namespace {

// Past this many subscriptions, untold gaps are summed under no subscription at all.
constexpr std::size_t kMostUntold = 4096;

FrameRef encode_notice(Serializer serializer, SubscriptionId on_gap, const Value& notice) {
  const auto payload = wamp::OwnedPayload::from(Value::array({notice}), {}, serializer).value();
  return wamp::encode(serializer,
                      wamp::Event{on_gap, wamp::random_id<PublicationId>(), {}, payload.view()});
}

}  // namespace

FrameRef GapNotices::encode(const Gap& gap) const {
  Value notice{{"subscription", nullptr},
               {"topic", nullptr},
               {"dropped", gap.dropped},
               {"reason", gap.reason}};
  if (gap.subscription != SubscriptionId{}) {
    notice["subscription"] = number(gap.subscription);
    notice["topic"] = gap.topic;
  }
  if (!gap.stream.empty()) {
    notice["stream"] = gap.stream;
    notice["first_publication"] = number(gap.first_publication);
  }
  FrameRef frame = encode_notice(peer_.serializer, on_gap_, notice);
  if (frame->size() <= peer_.max_message) return frame;
  notice["topic"] = nullptr;
  return encode_notice(peer_.serializer, on_gap_, notice);
}

void GapNotices::remember(const Gap& gap) {
  const bool fits = untold_.size() < kMostUntold || untold_.contains(gap.subscription);
  const auto [entry, is_new] = untold_.try_emplace(fits ? gap.subscription : SubscriptionId{}, gap);
  entry->second.subscription = entry->first;
  if (!is_new) entry->second.extend(gap);
}

void GapNotices::pass(const Frame& switch_frame, std::vector<FrameRef>& notices) {
  const bool on = switch_frame.kind() == FrameKind::gap_notices_on;
  on_gap_ = on ? switch_frame.label().subscription : SubscriptionId{};
  if (!on) return;
  for (const auto& [subscription, gap] : untold_) notices.push_back(encode(gap));
  untold_.clear();
}

}  // namespace spillway::policy
