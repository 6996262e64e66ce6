#include "meta/streams/queue.hpp"

#include <algorithm>

#include "meta/streams/render.hpp"
#include "policy/log.hpp"
#include "wamp/random_id.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Done;
using store::streams::Fetched;
using store::streams::Lease;
using Kind = Settlement::Kind;

// Of events that are leased but not delivered.
constexpr store::streams::Portion kMostUndelivered{256, std::size_t{4} << 20};
// The steady clock cannot count to every due time.
constexpr std::chrono::hours kLongestSleep{1};

}  // namespace

std::size_t Queue::Member::room() const {
  return session->slow ? 0 : max_in_flight - std::min(max_in_flight, in_flight);
}

Queue::Queue(Context& context, Directory& directory, QueueName name, Milliseconds ack_timeout)
    : context_(context),
      directory_(directory),
      name_(std::move(name)),
      ack_timeout_(ack_timeout),
      next_fetch_(context.realm.timers(), [this] { wake(); }),
      next_record_(context.realm.timers(), [this] { record_again(); }) {}

Queue::~Queue() {
  for (const auto& [id, delivery] : deliveries_) directory_.erase(id);
}

void Queue::join(Session& session, std::size_t max_in_flight) {
  const auto member = std::ranges::find(members_, &session, &Member::session);
  if (member == members_.end()) {
    members_.push_back({&session, max_in_flight});
  } else {
    member->max_in_flight = max_in_flight;
  }
  tell_missed();
  pump();
}

bool Queue::leave(const Session& session, Kind how) {
  const auto member = std::ranges::find(members_, &session, &Member::session);
  if (member == members_.end()) return false;
  member->max_in_flight = 0;
  std::vector<DeliveryId> held;
  for (const auto& [id, delivery] : deliveries_) {
    if (delivery.member == &*member) held.push_back(id);
  }
  // A shutdown is no fault of the event's.
  if (!held.empty()) settle(held, context_.stopping ? Kind::release : how, {}, {});
  members_.erase(member);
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
    directory_.erase(id);
  }
  record(std::move(settlements), std::move(done));
  // The fetch that this may start shares the settlement's commit.
  pump();
}

void Queue::touch(DeliveryId delivery) {
  const Delivery& held = deliveries_.at(delivery);
  held.deadline->start(ack_timeout_);
  record({{held.sequence, Kind::touch}});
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
    record(std::move(settlements));
  }
  undelivered_.remove_if([this](const Lease& lease) { return place(lease); });
  fetch();
}

void Queue::suspend(bool suspended) {
  suspended_ = suspended;
  fetch();
}

void Queue::fetch() {
  if (!may_have_more_ || fetching_ || suspended_ || context_.stopping) return;
  std::size_t room = 0;
  for (const Member& member : members_) room += member.room();
  std::size_t bytes = 0;
  for (const Lease& lease : undelivered_) bytes += lease.event.size();
  const std::size_t count = std::min(room, kMostUndelivered.count - undelivered_.size());
  if (count == 0 || bytes >= kMostUndelivered.bytes) return;

  fetching_ = true;
  may_have_more_ = false;
  context_.store.fetch(name_, {count}, context_.now(),
                       [weak = weak_from_this()](Expected<Fetched> fetched) {
                         if (const auto self = weak.lock()) self->take(std::move(fetched));
                       });
}

void Queue::take(Expected<Fetched> fetched) {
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
    tell_missed();
  }
  std::ranges::move(fetched->leases, std::back_inserter(undelivered_));
  if (const std::optional<Time> next = fetched->next) {
    const Time now = context_.now();
    may_have_more_ = may_have_more_ || *next <= now;
    if (*next > now) next_fetch_.start(std::min<Time::duration>(*next - now, kLongestSleep));
  }
  pump();
}

bool Queue::place(const Lease& lease) {
  const Event& event = lease.event;
  auto id = wamp::random_id<DeliveryId>();
  while (directory_.contains(id)) id = wamp::random_id<DeliveryId>();
  Value fields = fields_of(name_.stream, event);
  fields["delivery"] = id;
  fields["queue"] = name_.queue;
  fields["attempt"] = lease.attempt;

  bool someone_is_busy = false;
  std::vector<std::pair<Session*, Unfit>> unfit;
  for (auto member = members_.begin(); member != members_.end(); ++member) {
    if (!context_.readers.admits(*member->session, event)) continue;
    if (member->room() == 0) {
      someone_is_busy = true;
    } else if (auto item = render(*member->session, fields, event)) {
      hand_to(member, id, event.sequence, std::move(*item));
      return true;
    } else {
      unfit.emplace_back(member->session, item.error());
    }
  }
  if (someone_is_busy) return false;

  // A member that may see it could yet join. One that cannot take it would not on another attempt.
  for (const auto& [session, why] : unfit) {
    context_.readers.tell(*session, {name_.stream, name_.queue, why.reason, 1, event.sequence});
  }
  Value notice = about();
  notice["sequence"] = event.sequence;
  context_.report(
      {fmt::format("no member of queue {} {} the event with sequence {}", quote(name_.queue),
                   unfit.empty() ? "may see" : "can take", event.sequence)},
      notice);
  record(
      {{event.sequence, unfit.empty() ? Kind::retry : Kind::bury, context_.now() + ack_timeout_}});
  return true;
}

void Queue::hand_to(std::list<Member>::iterator member, DeliveryId id, Sequence sequence,
                    std::string item) {
  auto deadline = std::make_unique<Timer>(context_.realm.timers(),
                                          [this, id] { settle({id}, Kind::retry, {}, {}); });
  deadline->start(ack_timeout_);
  deliveries_.emplace(id, Delivery{&*member, sequence, std::move(deadline)});
  directory_.emplace(id, this);
  ++member->in_flight;
  members_.splice(members_.end(), members_, member);

  Session& session = *member->session;
  const std::string args = list_of(session.serializer, {std::move(item)});
  context_.realm.broker().announce_privately(session, kOnMessage,
                                             wamp::Payload{session.serializer, args});
}

void Queue::tell_missed() {
  if (missed_ == 0 || members_.empty()) return;
  const Missed missed{name_.stream, name_.queue, "retention", std::exchange(missed_, 0)};
  for (const Member& member : members_) context_.readers.tell(*member.session, missed);
}

// A lease that the store did not hear the end of would stay leased until a restart.
void Queue::record(std::vector<Settlement> settlements, Done done) {
  may_have_more_ = may_have_more_ || std::ranges::any_of(settlements, [](const Settlement& one) {
                     return one.kind != Kind::finish && one.kind != Kind::touch;
                   });
  auto answer = [weak = weak_from_this(), settlements,
                 done = std::move(done)](Expected<std::monostate> result) {
    if (const auto self = weak.lock(); self && !result) {
      if (!done) self->context_.report(result.error(), self->about());
      std::ranges::copy(settlements, std::back_inserter(self->unrecorded_));
      if (!self->next_record_.running()) self->next_record_.start(kRetryAfter);
    }
    if (done) done(std::move(result));
  };
  context_.store.settle(name_, std::move(settlements), std::move(answer));
}

void Queue::record_again() {
  record(std::exchange(unrecorded_, {}));
  fetch();
}

}  // namespace spillway::meta::streams
