#include "policy/gap.hpp"

#include <algorithm>

#include "wamp/messages/options.hpp"

namespace spillway::policy {

Gap Gap::of(const FrameLabel& lost, std::string_view why) {
  Gap gap{.dropped = 0, .subscription = lost.subscription, .topic = std::string(lost.pattern)};
  gap.extend(lost, why);
  return gap;
}

Gap Gap::from_notice(const Value& notice) {
  Gap gap{.stream = wamp::text_at(notice, "stream"),
          .reason = wamp::text_at(notice, "reason"),
          .dropped = wamp::as_uint(wamp::member(notice, "dropped")),
          .subscription = SubscriptionId{wamp::uint_at(notice, "subscription")},
          .topic = wamp::text_at(notice, "topic")};
  if (!gap.stream.empty()) {
    gap.first_publication = PublicationId{wamp::uint_at(notice, "first_publication")};
  }
  return gap;
}

void Gap::extend(const FrameLabel& lost, std::string_view why) {
  if (dropped) ++*dropped;
  reason = why;
  if (!stream.empty() || lost.stream.empty()) return;
  stream = lost.stream;
  first_publication = lost.publication;
}

void Gap::extend(const Gap& later) {
  dropped = dropped && later.dropped ? std::optional(*dropped + *later.dropped) : std::nullopt;
  reason = later.reason;
  if (is_of_reader()) {
    // A reader's gaps need not be consecutive, so a total has no first event.
    sequence = dropped ? std::nullopt : std::min(sequence, later.sequence);
    first_publication.reset();
  } else if (stream.empty()) {
    stream = later.stream;
    first_publication = later.first_publication;
  }
}

Value Gap::to_notice() const {
  const bool has_subscription = subscription != SubscriptionId{};
  Value notice{{"subscription", has_subscription ? Value(number(subscription)) : Value()},
               {"topic", has_subscription || !topic.empty() ? Value(topic) : Value()},
               {"dropped", dropped ? Value(*dropped) : Value()},
               {"reason", reason}};
  if (!stream.empty()) notice["stream"] = stream;
  if (!queue.empty()) notice["queue"] = queue;
  if (!label.empty()) notice["label"] = label;
  if (sequence) notice["sequence"] = *sequence;
  if (first_publication) notice["first_publication"] = number(*first_publication);
  return notice;
}

void DeferredGaps::add(Gap gap) {
  // A client chooses its labels, so they must not make this grow without end.
  constexpr std::size_t kMaxLabelledGaps = 256;
  if (gaps_.size() >= kMaxLabelledGaps) gap.label.clear();
  const SubscriptionId subscription = gap.subscription;
  for (auto [entry, end] = gaps_.equal_range(subscription); entry != end; ++entry) {
    Gap& earlier = entry->second;
    if (!gap.is_of_reader() || (earlier.stream == gap.stream && earlier.queue == gap.queue &&
                                earlier.reason == gap.reason && earlier.topic == gap.topic &&
                                earlier.label == gap.label)) {
      return earlier.extend(gap);
    }
  }
  gaps_.emplace(subscription, std::move(gap));
}

void DeferredGaps::add_bounded(Gap gap) {
  constexpr std::size_t kMaxGaps = 4096;
  if (gaps_.size() >= kMaxGaps && !gaps_.contains(gap.subscription)) {
    gap.subscription = {};
    gap.topic.clear();
  }
  add(std::move(gap));
}

}  // namespace spillway::policy
