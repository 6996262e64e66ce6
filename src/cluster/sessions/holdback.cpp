#include "cluster/sessions/holdback.hpp"

namespace spillway::cluster {

using realm::Session;

Holdback::Holdback(const Environment& environment, Membership& membership, Links& links, Gaps& gaps)
    : environment_(environment),
      membership_(membership),
      links_(links),
      gaps_(gaps),
      reviewer_(environment, [this] { review(); }),
      deadline_(environment.timers(), [this] { review(); }) {
  environment.realm.add_observer(*this);
  membership.add_part(*this);
  links.add_observer(*this);
}

void Holdback::hold(Session& session, Duration longest) {
  if (!membership_.holds_lease()) return;
  Outlet& outlet = outlets_.try_emplace(session.id, *this, session).first->second;
  session.outlet = &outlet;
  outlet.holds.push_back(first_number_ + holds_.size());
  holds_.push_back({session.id, environment_.timers().now() + longest});
  reviewer_.request();
}

void Holdback::propose(Session& session, Entry entry, SubscriptionId subscription) {
  const Ticket ticket = membership_.propose(std::move(entry));
  if (holds_.empty() || holds_.back().session != session.id || holds_.back().ticket != 0) {
    return tell_of_gap(session, subscription);
  }
  holds_.back().ticket = ticket;
  holds_.back().subscription = subscription;
}

void Holdback::on_applied(Ticket ticket, Position position) {
  next_unplaced_ = std::max(next_unplaced_, first_number_);
  for (; next_unplaced_ < first_number_ + holds_.size(); ++next_unplaced_) {
    Hold& hold = at(next_unplaced_);
    if (hold.ticket > ticket) break;
    if (hold.ticket == ticket) hold.position = position;
  }
}

void Holdback::review() {
  while (!holds_.empty()) {
    const Hold& hold = holds_.front();
    bool missed = hold.ticket != 0 && hold.position == 0;
    bool worth_waiting = missed;
    for (const auto& [member, link] : links_.all()) {
      // A member that joined after the entry has had it from the start.
      if (link->applied_there() >= hold.position || number(member) > hold.position) continue;
      missed = true;
      worth_waiting = worth_waiting || link->health() != Link::Health::unreachable;
    }
    if (worth_waiting && environment_.timers().now() < hold.deadline) {
      return deadline_.start_at(hold.deadline);
    }
    release_first(missed);
  }
  deadline_.cancel();
}

void Holdback::release_first(bool missed) {
  const Hold hold = std::move(holds_.front());
  holds_.pop_front();
  ++first_number_;
  const auto outlet = outlets_.find(hold.session);
  if (outlet == outlets_.end()) return;

  Session& session = outlet->second.session();
  for (const FrameRef& frame : hold.frames) session.peer.send(frame);
  outlet->second.holds.pop_front();
  if (outlet->second.holds.empty()) remove_outlet(session);
  if (missed) tell_of_gap(session, hold.subscription);
}

void Holdback::tell_of_gap(Session& session, SubscriptionId subscription) {
  const realm::Broker& broker = environment_.realm.broker();
  const auto found = broker.subscriptions().find(subscription);
  if (found != broker.subscriptions().end() && broker.is_subscribed(session, *found->second)) {
    gaps_.tell(session, *found->second);
  }
}

void Holdback::remove_outlet(Session& session) {
  session.outlet = &session.peer;
  outlets_.erase(session.id);
}

// A session that ends before it has joined has no on_leave().
void Holdback::Outlet::close(policy::Farewell farewell) {
  Session& session = session_;
  for (const std::uint64_t number : holds) {
    for (const FrameRef& frame : holdback_.at(number).frames) session.peer.send(frame);
  }
  holdback_.remove_outlet(session);  // destroys this
  session.peer.close(std::move(farewell));
}

}  // namespace spillway::cluster
