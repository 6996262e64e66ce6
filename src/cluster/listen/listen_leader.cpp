#include "cluster/listen/listen_leader.hpp"

#include "cluster/listen/fenced_publish_counter.hpp"

namespace spillway::cluster {

ListenLeader::ListenLeader(const Environment& environment, Membership& membership,
                           LeaderChannel& leader_channel, const ListenSetup& setup)
    : environment_(environment),
      membership_(membership),
      leader_channel_(leader_channel),
      setup_(setup) {
  membership.add_observer(*this);
  // If this node does not lead, the call is dropped: its sender resends it to the next leader.
  leader_channel.set_handler(LinkMessage::to_leader,
                             [this](SessionId session, wamp::Message& call) {
                               if (LeaderCoordinator* coordinator = ensure_coordinator())
                                 coordinator->on_call(session, call);
                             });
  leader_channel.set_handler(LinkMessage::fenced,
                             [this](SessionId session, wamp::Message& message) {
                               const auto [listener, total] = FenceReport::from(message);
                               if (LeaderCoordinator* coordinator = ensure_coordinator())
                                 coordinator->on_fenced(session, listener, total);
                             });
}

void ListenLeader::reconfigure() {
  if (coordinator_) coordinator_->reconfigure(setup_);
}

LeaderCoordinator* ListenLeader::ensure_coordinator() {
  if (term_ != 0 && !coordinator_) {
    SessionProxy::Route& route = *this;
    OwnershipArbiter& arbiter = *this;
    coordinator_ = std::make_unique<LeaderCoordinator>(environment_, membership_.state(), setup_,
                                                       route, arbiter);
  }
  return coordinator_.get();
}

void ListenLeader::on_added(const Record& record) {
  const auto* leader = std::get_if<Leader>(&record);
  if (leader != nullptr && leader->member == membership_.self()) term_ = leader->term;
  if (std::holds_alternative<ListenerRecord>(record)) ++listeners_;
  if (coordinator_) coordinator_->on_added(record);
}

void ListenLeader::on_removed(const Record& record, Removal removal) {
  if (std::holds_alternative<ListenerRecord>(record)) --listeners_;
  if (std::holds_alternative<Leader>(record) || !membership_.is_member()) {
    term_ = 0;
    claims_.clear();
    coordinator_.reset();
  }
  if (coordinator_) coordinator_->on_removed(record, removal);
}

void ListenLeader::on_updated(const SessionRecord& session_record) {
  if (coordinator_) coordinator_->on_updated(session_record);
  has_new_rights_ = true;
}

void ListenLeader::on_applied(ProposalId proposal_id, Position /*position*/) {
  if (claims_.empty() || claims_.front().proposal_id != proposal_id) return;
  const PendingClaim claim = std::move(claims_.front());
  claims_.pop_front();
  const Ownership* owned = membership_.state().find(claim.ownership);
  const bool has_won = owned != nullptr && owned->offer == claim.ownership.offer;
  claim.callback(has_won ? std::optional(owned->epoch) : std::nullopt);
}

void ListenLeader::on_progress(const std::set<MemberId>& /*authors*/) {
  if (std::exchange(has_new_rights_, false)) reconfigure();
  if (listeners_ > 0) ensure_coordinator();
}

void ListenLeader::send(const SessionProxy& to, const FrameRef& frame) {
  leader_channel_.send(to.member(), LinkMessage::from_leader, to.session(), frame);
}

// Epochs start from the wall clock, so that they also exceed those that a single router gave out.
void ListenLeader::claim(const listen::OwnershipClaim& claim, ClaimCallback callback) {
  Ownership ownership{std::string(claim.topic),
                      std::string(claim.group),
                      claim.session,
                      claim.listener,
                      claim.offer,
                      Epoch{environment_.time_of_day()},
                      claim.replaces};
  const ProposalId proposal =
      membership_.propose({StateEntry::Verb::add, ownership, claim.why, term_});
  claims_.push_back({proposal, std::move(ownership), std::move(callback)});
}

void ListenLeader::release(std::string_view topic, std::string_view group, Epoch epoch,
                           EndReason why) {
  const Ownership* owned =
      membership_.state().find(Ownership{std::string(topic), std::string(group)});
  if (owned != nullptr && owned->epoch == epoch) {
    membership_.propose({StateEntry::Verb::remove, *owned, why, term_});
  }
}

void ListenLeader::forget(SessionId session, ListenerId listener) {
  if (const ListenerRecord* record = membership_.state().find(ListenerRecord{session, listener})) {
    membership_.propose({StateEntry::Verb::remove, *record, EndReason::released, term_});
  }
}

}  // namespace spillway::cluster
