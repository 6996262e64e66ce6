#include "cluster/sessions/gap_notifier.hpp"

namespace spillway::cluster {

using realm::Session;
using realm::Subscription;

GapNotifier::GapNotifier(const Environment& environment, Membership& membership, PeerLinks& links)
    : broker_(environment.realm.broker()), membership_(membership) {
  membership.add_observer(*this);
  links.add_observer(*this);
}

void GapNotifier::notify(Session& session, const Subscription& subscription,
                         std::optional<std::uint64_t> dropped) {
  if (wamp::is_reserved(subscription.pattern)) return;
  broker_.send_gap_notice(session, {.reason = "cluster",
                                    .dropped = dropped,
                                    .subscription = subscription.id,
                                    .topic = subscription.pattern});
}

void GapNotifier::notify_subscribers_of(std::string_view topic, std::uint64_t dropped) {
  broker_.index().for_each_match(topic, [&](const Subscription& subscription) {
    for (Session* session : subscription.local_subscribers())
      notify(*session, subscription, dropped);
  });
}

void GapNotifier::notify_all_subscribers() {
  ++count_;
  for (const auto& [id, subscription] : broker_.subscriptions()) {
    for (Session* session : subscription->local_subscribers()) notify(*session, *subscription);
  }
}

// When this node itself leaves, every link breaks, and on_node_left() sends one notice for all.
void GapNotifier::on_link_broken(PeerLink& /*link*/, PeerLinks::Break how) {
  if (how == PeerLinks::Break::incoming && membership_.is_member()) notify_all_subscribers();
}

}  // namespace spillway::cluster
