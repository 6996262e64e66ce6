#include "cluster/sessions/gaps.hpp"

namespace spillway::cluster {

using realm::Session;
using realm::Subscription;

Gaps::Gaps(const Environment& environment, Membership& membership, Links& links)
    : broker_(environment.realm.broker()), membership_(membership) {
  environment.realm.add_observer(*this);
  membership.add_part(*this);
  links.add_observer(*this);
}

void Gaps::tell(Session& session, const Subscription& subscription,
                std::optional<std::uint64_t> dropped) {
  if (wamp::is_reserved(subscription.pattern)) return;
  Value notice{{"subscription", subscription.id},
               {"topic", subscription.pattern},
               {"dropped", dropped ? Value(*dropped) : Value()},
               {"reason", "cluster"}};
  const Subscription* notices = broker_.find(wamp::Match::exact, realm::kOnGap);
  if (notices != nullptr && broker_.is_subscribed(session, *notices)) {
    return broker_.announce_privately(session, realm::kOnGap, Value::array({std::move(notice)}));
  }
  const auto [earlier, is_first] = untold_[session.id].try_emplace(subscription.id, notice);
  if (is_first) return;
  Value& total = earlier->second["dropped"];
  total = dropped && !total.is_null() ? Value(total.get<std::uint64_t>() + *dropped) : Value();
}

void Gaps::tell_subscribers_of(std::string_view topic, std::uint64_t dropped) {
  broker_.index().for_each_match(topic, [&](const Subscription& subscription) {
    for (Session* session : subscription.local_subscribers()) tell(*session, subscription, dropped);
  });
}

void Gaps::tell_everyone() {
  ++count_;
  for (const auto& [id, subscription] : broker_.subscriptions()) {
    for (Session* session : subscription->local_subscribers()) tell(*session, *subscription);
  }
}

// On this node's own exit every link breaks, and one notice is enough for all.
void Gaps::on_link_broken(Link& /*link*/, Links::Break how) {
  if (how == Links::Break::incoming && membership_.is_member()) tell_everyone();
}

void Gaps::on_subscribe(Session& session, const Subscription& subscription) {
  if (subscription.match != wamp::Match::exact || subscription.pattern != realm::kOnGap) return;
  const auto untold = untold_.extract(session.id);
  if (untold.empty()) return;
  for (const auto& [id, notice] : untold.mapped()) {
    broker_.announce_privately(session, realm::kOnGap, Value::array({notice}));
  }
}

void Gaps::on_unsubscribe(Session& session, const Subscription& subscription) {
  const auto untold = untold_.find(session.id);
  if (untold == untold_.end()) return;
  untold->second.erase(subscription.id);
  if (untold->second.empty()) untold_.erase(untold);
}

}  // namespace spillway::cluster
