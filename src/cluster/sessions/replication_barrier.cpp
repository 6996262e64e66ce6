#include "cluster/sessions/replication_barrier.hpp"

namespace spillway::cluster {

using realm::Session;

ReplicationBarrier::ReplicationBarrier(const Environment& environment, Membership& membership,
                                       PeerLinks& links, GapNotifier& gaps,
                                       ProposalThrottle& throttle)
    : environment_(environment),
      membership_(membership),
      links_(links),
      gaps_(gaps),
      throttle_(throttle),
      release_task_(environment, [this] { release_ready(); }),
      deadline_(environment.timers(), [this] { release_ready(); }) {
  environment.realm.add_observer(*this);
  membership.add_observer(*this);
  links.add_observer(*this);
}

void ReplicationBarrier::hold(Session& session, Duration timeout) {
  if (!membership_.holds_lease() || session.parked) return;
  BufferingPeer& buffer = buffers_.try_emplace(session.id, *this, session).first->second;
  session.send_target = &buffer;
  buffer.holds.push_back(first_number_ + holds_.size());
  holds_.push_back({session.id, environment_.timers().now() + timeout});
  release_task_.request();
}

void ReplicationBarrier::propose(Session& session, StateEntry entry, SubscriptionId subscription) {
  const std::size_t queued = membership_.log().unsettled_bytes();
  const ProposalId proposal = membership_.propose(std::move(entry));
  throttle_.charge(session, proposal, membership_.log().unsettled_bytes() - queued);
  if (session.parked) return;  // it awaits no reply, and the others have its subscriptions already
  if (holds_.empty() || holds_.back().session != session.id || holds_.back().proposal_id != 0) {
    return report_gap(session, subscription);
  }
  holds_.back().proposal_id = proposal;
  holds_.back().subscription = subscription;
}

void ReplicationBarrier::on_applied(ProposalId proposal_id, Position position) {
  next_unapplied_ = std::max(next_unapplied_, first_number_);
  for (; next_unapplied_ < first_number_ + holds_.size(); ++next_unapplied_) {
    Hold& hold = at(next_unapplied_);
    if (hold.proposal_id > proposal_id) break;
    if (hold.proposal_id == proposal_id) hold.position = position;
  }
}

void ReplicationBarrier::release_ready() {
  while (!holds_.empty()) {
    const Hold& hold = holds_.front();
    bool missed = hold.proposal_id != 0 && hold.position == 0;
    bool worth_waiting = missed;
    for (const auto& [member, link] : links_.all()) {
      // A member that joined after the entry has already applied it.
      if (link->peer_applied() >= hold.position || number(member) > hold.position) continue;
      missed = true;
      worth_waiting = worth_waiting || link->health() != PeerLink::Health::unreachable;
    }
    if (worth_waiting && environment_.timers().now() < hold.deadline) {
      return deadline_.start_at(hold.deadline);
    }
    release_first(missed);
  }
  deadline_.cancel();
}

void ReplicationBarrier::release_first(bool missed) {
  const Hold hold = std::move(holds_.front());
  holds_.pop_front();
  ++first_number_;
  const auto buffer = buffers_.find(hold.session);
  if (buffer == buffers_.end()) return;

  Session& session = buffer->second.session();
  for (const FrameRef& frame : hold.frames) session.peer.send(frame);
  buffer->second.holds.pop_front();
  if (buffer->second.holds.empty()) remove_buffer(session);
  if (missed) report_gap(session, hold.subscription);
}

void ReplicationBarrier::report_gap(Session& session, SubscriptionId subscription) {
  const realm::Broker& broker = environment_.realm.broker();
  const realm::Subscription* found = broker.find(subscription);
  if (found != nullptr && broker.is_subscribed(session, *found)) gaps_.notify(session, *found);
}

void ReplicationBarrier::remove_buffer(Session& session) {
  session.send_target = &session.peer;
  buffers_.erase(session.id);
}

// A session that is closed before it has joined gets no on_leave(), so clean up here.
void ReplicationBarrier::BufferingPeer::close(policy::CloseRequest close_request) {
  Session& session = session_;
  for (const std::uint64_t number : holds) {
    for (const FrameRef& frame : barrier_.at(number).frames) session.peer.send(frame);
  }
  barrier_.remove_buffer(session);  // destroys this
  session.peer.close(std::move(close_request));
}

}  // namespace spillway::cluster
