#include "streams/queues/queue.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "streams/corrupt_events.hpp"
#include "streams/render.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::streams {
namespace {

using store::Done;
using store::FetchResult;
using store::Lease;
using Kind = Settlement::Kind;

// The limit on events that are leased but not yet delivered.
constexpr store::BatchLimit kMaxUndelivered{256, std::size_t{4} << 20};
constexpr std::size_t kSmallFetchBytes = std::size_t{16} << 10;
// A distant due time would overflow the steady clock.
constexpr std::chrono::hours kMaxSleep{1};

}  // namespace

Queue::Queue(Context& context, Shared& shared, QueueName name, const store::QueueSettings& settings)
    : context_(context),
      shared_(shared),
      name_(std::move(name)),
      ack_timeout_(settings.ack_timeout),
      filter_(settings.filter),
      next_fetch_(context.realm.timers(), [this] { wake(); }),
      retry_timer_(context.realm.timers(), [this] { retry_settlements(); }) {}

Queue::~Queue() {
  for (const auto& [id, delivery] : deliveries_) shared_.deliveries.erase(id);
  shared_.undelivered_bytes -= undelivered_bytes_;
}

std::size_t Queue::room_of(const Member& member) const {
  if (member.session->is_slow()) return 0;
  const std::size_t limit = shared_.deliveries.size() < context_.queue_limits.deliveries
                                ? member.max_in_flight
                                : std::min(member.max_in_flight, kDefaultInFlight);
  return limit - std::min(limit, member.in_flight);
}

bool Queue::has_member(const Session& session) const {
  return std::ranges::find(members_, &session, &Member::session) != members_.end();
}

void Queue::join(Session& session, std::size_t max_in_flight) {
  if (!watch_) {
    watch_.emplace(context_.tail_of(name_.stream), filter_, *this);
    may_have_more_ = true;
  }
  const auto member = std::ranges::find(members_, &session, &Member::session);
  if (member == members_.end()) {
    members_.push_back({&session, max_in_flight});
  } else {
    member->max_in_flight = max_in_flight;
  }
  report_missed();
  pump();
}

bool Queue::leave(const Session& session, Kind how) {
  const auto member = std::ranges::find(members_, &session, &Member::session);
  if (member == members_.end()) return false;
  member->max_in_flight = 0;
  std::vector<DeliveryId> held;
  for (const auto& [id, delivery] : deliveries_) {
    if (held.size() == member->in_flight) break;
    if (delivery.member == &*member) held.push_back(id);
  }
  // A shutdown must not make an event dead.
  if (!held.empty()) settle(held, context_.stopping ? Kind::release : how, {}, {});
  members_.erase(member);
  if (members_.empty()) watch_.reset();
  pump();
  return true;
}

bool Queue::is_held_by(DeliveryId delivery, SessionId session) const {
  const auto found = deliveries_.find(delivery);
  return found != deliveries_.end() && found->second.member->session->id == session;
}

void Queue::settle(const std::vector<DeliveryId>& deliveries, Kind how, Time due, Done done) {
  std::vector<Settlement> settlements;
  for (const DeliveryId id : deliveries) {
    const Delivery& delivery = deliveries_.at(id);
    --delivery.member->in_flight;
    settlements.push_back({delivery.sequence, how, due});
    deliveries_.erase(id);
    shared_.deliveries.erase(id);
  }
  store_settlements(std::move(settlements), std::move(done));
  // The fetch that this may start shares the settlement's commit.
  pump();
}

void Queue::touch(DeliveryId delivery) { deliveries_.at(delivery).deadline->start(ack_timeout_); }

void Queue::rewind(Sequence kept) {
  std::erase_if(deliveries_, [&](const auto& entry) {
    const auto& [id, delivery] = entry;
    if (delivery.sequence <= kept) return false;
    --delivery.member->in_flight;
    shared_.deliveries.erase(id);
    return true;
  });
  undelivered_.remove_if([&](const Lease& lease) { return lease.event.sequence > kept; });
  std::erase_if(failed_settlements_, [&](const Settlement& one) { return one.sequence > kept; });
  const policy::Gap gap{name_.stream, name_.queue, "rewound", std::nullopt, kept + 1};
  for (const Member& member : members_) context_.send_gap_notice(*member.session, gap);
  wake();
}

void Queue::notify_deleted() {
  Value notice = about();
  notice["reason"] = kNoSuchQueue;
  for (const Member& member : members_) {
    context_.realm.broker().publish_meta_to(*member.session, realm::kOnRevoked,
                                            Value::array({notice}));
  }
}

void Queue::wake() {
  may_have_more_ = true;
  pump();
}

void Queue::pump() {
  if (context_.stopping) return;
  if (members_.empty() && !undelivered_.empty()) {
    std::vector<Settlement> settlements;
    for (const Lease& lease : std::exchange(undelivered_, {})) {
      settlements.push_back({lease.event.sequence, Kind::unsent});
    }
    store_settlements(std::move(settlements));
  }
  set_aside_corrupt();
  undelivered_.remove_if([this](const Lease& lease) { return try_deliver(lease); });
  shared_.undelivered_bytes -= std::exchange(undelivered_bytes_, 0);
  for (const Lease& lease : undelivered_) undelivered_bytes_ += lease.event.size();
  shared_.undelivered_bytes += undelivered_bytes_;
  fetch();
}

void Queue::suspend(bool suspended) {
  suspended_ = suspended;
  fetch();
}

void Queue::fetch() {
  if (!may_have_more_ || fetching_ || suspended_ || context_.stopping) return;
  std::size_t room = 0;
  for (const Member& member : members_) room += room_of(member);
  store::BatchLimit limit{std::min(room, kMaxUndelivered.count - undelivered_.size())};
  if (limit.count == 0 || undelivered_bytes_ >= kMaxUndelivered.bytes) return;
  if (shared_.undelivered_bytes >= context_.queue_limits.undelivered_bytes) {
    if (!undelivered_.empty()) return;
    limit.bytes = kSmallFetchBytes;
  }

  fetching_ = true;
  const std::size_t max_fetches = context_.queue_limits.fetches;
  Fetches& fetches = shared_.fetches[name_.stream];
  if (fetches.pending >= max_fetches) return fetches.waiting.push_back(weak_from_this());
  ++fetches.pending;
  may_have_more_ = false;
  context_.store.fetch(
      name_, limit, context_.now(),
      [weak = weak_from_this(), &fetches, max_fetches](Expected<FetchResult> fetched) {
        end_fetch(fetches, max_fetches);
        if (const auto self = weak.lock()) self->take(std::move(fetched));
      });
}

void Queue::end_fetch(Fetches& fetches, std::size_t max_fetches) {
  for (--fetches.pending; fetches.pending < max_fetches && !fetches.waiting.empty();) {
    const auto next = fetches.waiting.front().lock();
    fetches.waiting.pop_front();
    if (!next) continue;
    next->fetching_ = false;
    next->fetch();
  }
}

void Queue::take(Expected<FetchResult> fetched) {
  fetching_ = false;
  if (!fetched) {
    context_.report(fetched.error(), about());
    may_have_more_ = false;
    return next_fetch_.start(kRetryAfter);
  }
  if (fetched->missed > 0) {
    Value notice = about();
    notice["dropped"] = fetched->missed;
    context_.report({fmt::format("retention took {} events that queue {} had not finished",
                                 fetched->missed, quote(name_.queue))},
                    notice);
    missed_ += fetched->missed;
    report_missed();
  }
  std::ranges::move(fetched->leases, std::back_inserter(undelivered_));
  if (const std::optional<Time> next = fetched->next) {
    const Time now = context_.now();
    may_have_more_ = may_have_more_ || *next <= now;
    if (*next > now) next_fetch_.start(std::min<Time::duration>(*next - now, kMaxSleep));
  }
  pump();
}

bool Queue::try_deliver(const Lease& lease) {
  const Event& event = lease.event;
  auto id = wamp::random_id<DeliveryId>();
  while (shared_.deliveries.contains(id)) id = wamp::random_id<DeliveryId>();
  Value fields = fields_of(name_.stream, event);
  fields["delivery"] = id;
  fields["queue"] = name_.queue;
  fields["attempt"] = lease.attempt;

  bool someone_is_busy = false;
  std::vector<std::pair<Session*, RenderError>> render_errors;
  for (auto member = members_.begin(); member != members_.end(); ++member) {
    if (!context_.visibility.allows(*member->session, event)) continue;
    if (room_of(*member) == 0) {
      someone_is_busy = true;
    } else if (auto item = render(*member->session, fields, event)) {
      deliver_to(member, id, event.sequence, std::move(*item));
      return true;
    } else {
      render_errors.emplace_back(member->session, item.error());
    }
  }
  if (someone_is_busy) return false;

  // If no member may see the event, retry it, because one that may could still join. If the members
  // cannot receive it, another attempt would not help, so it is dead.
  for (const auto& [session, why] : render_errors) {
    context_.send_gap_notice(*session, {name_.stream, name_.queue, std::string(why.reason), 1,
                                        event.sequence, event.publication});
  }
  Value notice = about();
  notice["sequence"] = event.sequence;
  context_.report(
      {fmt::format("no member of queue {} {} the event with sequence {}", quote(name_.queue),
                   render_errors.empty() ? "may see" : "can take", event.sequence)},
      notice);
  store_settlements({{event.sequence, render_errors.empty() ? Kind::retry : Kind::dead_letter,
                      context_.now() + ack_timeout_}});
  return true;
}

void Queue::deliver_to(std::list<Member>::iterator member, DeliveryId id, Sequence sequence,
                       std::string item) {
  auto deadline = std::make_unique<Timer>(context_.realm.timers(),
                                          [this, id] { settle({id}, Kind::retry, {}, {}); });
  deadline->start(ack_timeout_);
  deliveries_.emplace(id, Delivery{&*member, sequence, std::move(deadline)});
  shared_.deliveries.emplace(id, this);
  ++member->in_flight;
  members_.splice(members_.end(), members_, member);

  Session& session = *member->session;
  const std::string args = list_of(session.serializer, {std::move(item)});
  context_.realm.broker().publish_meta_to(session, kOnMessage,
                                          wamp::Payload{session.serializer, args});
}

// A corrupt event becomes dead, so that it stays in the queue's account until someone decides.
void Queue::set_aside_corrupt() {
  CorruptEvents corrupt;
  std::vector<Settlement> settlements;
  undelivered_.remove_if([&](const Lease& lease) {
    if (!lease.event.is_corrupt) return false;
    corrupt.add(name_.stream, lease.event.sequence);
    settlements.push_back({lease.event.sequence, Kind::dead_letter});
    return true;
  });
  if (settlements.empty()) return;
  for (policy::Gap& gap : corrupt.report(context_)) {
    gap.queue = name_.queue;
    for (const Member& member : members_) context_.send_gap_notice(*member.session, gap);
  }
  store_settlements(std::move(settlements));
}

void Queue::report_missed() {
  if (missed_ == 0 || members_.empty()) return;
  const policy::Gap gap{name_.stream, name_.queue, "retention", std::exchange(missed_, 0)};
  for (const Member& member : members_) context_.send_gap_notice(*member.session, gap);
}

// A failed settlement is retried, or its event would stay leased until a restart.
void Queue::store_settlements(std::vector<Settlement> settlements, Done done) {
  may_have_more_ = may_have_more_ || std::ranges::any_of(settlements, [](const Settlement& one) {
                     return one.kind != Kind::finish;
                   });
  auto callback = [weak = weak_from_this(), settlements,
                   done = std::move(done)](Expected<std::monostate> result) {
    if (const auto self = weak.lock(); self && !result) {
      if (!done) self->context_.report(result.error(), self->about());
      std::ranges::copy(settlements, std::back_inserter(self->failed_settlements_));
      if (!self->retry_timer_.running()) self->retry_timer_.start(kRetryAfter);
    }
    if (done) done(std::move(result));
  };
  context_.store.settle(name_, std::move(settlements), std::move(callback));
}

void Queue::retry_settlements() {
  store_settlements(std::exchange(failed_settlements_, {}));
  fetch();
}

}  // namespace spillway::streams
