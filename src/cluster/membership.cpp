#include "cluster/membership.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::cluster {
namespace {

// A node gives up its lease one interval before the others may take over. That margin covers clock
// drift, and the time for revocations to reach its providers.
constexpr unsigned kRenewalsPerLease = 6;

Duration lease_of(const Member& member) { return std::chrono::milliseconds(member.lease_ms); }

}  // namespace

Membership::Membership(const Environment& environment)
    : environment_(environment),
      process_(wamp::random_id_number()),
      notify_watchers_(environment,
                       [this] {
                         for (const auto& watcher : watchers_) watcher();
                       }),
      ticker_(environment.timers(), [this] { tick(); }),
      lease_timer_(environment.timers(), [this] { expire_lease(); }),
      log_(environment.open_log("state", *this)) {
  ticker_.start(interval());
}

Duration Membership::interval() const { return environment_.settings.lease / kRenewalsPerLease; }

std::uint64_t Membership::term() const {
  const Leader* leader = state_.find(Leader{});
  return holds_lease() && leader != nullptr && leader->member == self_ ? leader->term : 0;
}

bool Membership::is_gone(MemberId member) const {
  return log_->caught_up() && number(member) <= log_->applied() &&
         !state_.renewals().contains(member);
}

std::vector<MemberId> Membership::members() const {
  std::vector<MemberId> all;
  for (const auto& [member, renewal] : state_.renewals()) all.push_back(member);
  return all;
}

std::optional<ClusterError> Membership::error() const {
  if (refusal_) return ClusterError{ClusterError::Kind::refused, *refusal_};
  if (holds_lease()) return std::nullopt;
  if (auto error = environment_.bus.error()) return error;
  if (auto error = log_->error()) return error;
  const char* cause = stopping_     ? "this node is leaving the cluster"
                      : is_member() ? "this node holds no lease in the shared log"
                                    : "this node is joining the cluster";
  return ClusterError{ClusterError::Kind::timeout, cause};
}

ProposalId Membership::propose(StateEntry entry) {
  if (!is_member()) return 0;
  entry.author = self_;
  return log_->propose(encode(entry));
}

ProposalId Membership::propose_urgently(StateEntry entry) {
  entry.author = self_;
  return log_->propose_urgently(encode(entry));
}

void Membership::resign() {
  if (std::exchange(stopping_, true)) return;
  add(LeaseLost{});
  set_leased(false);
}

void Membership::leave(bool all_delivered) {
  remove(Member{self_}, all_delivered ? EndReason::shutdown : EndReason::cluster);
}

void Membership::apply(std::string_view bytes, Position position, ProposalId own) {
  if (unreadable_) return;
  const auto entry = decode_entry(bytes);
  if (!entry) return fail(entry.error());
  applying_ = own;
  state_.apply(*entry, position);
  if (!is_member()) return;
  if (entry->verb < StateEntry::Verb::renew) authors_.insert(entry->author);
  if (own == 0) return;
  if (own == renewing_) return on_renewed();
  if (own > kUrgentProposals) return;
  for (MembershipObserver* observer : observers_) observer->on_applied(own, position);
}

void Membership::restore(std::string_view snapshot) {
  // With an older state, this node would miss subscriptions that its peers expect it to serve.
  drop_membership("its state is being rebuilt");
  joining_ = 0;
  silences_.clear();
  if (const auto failure = state_.restore(snapshot)) fail(*failure);
}

void Membership::fail(const Failure& failure) {
  spdlog::error("realm {}: {}", environment_.realm_name(), failure.message);
  unreadable_ = true;
  refusal_ = failure.message;
  drop_membership("it cannot read the shared log");
}

void Membership::on_progress() {
  if (!is_member()) return try_to_join();
  // The first node to renew becomes the leader.
  if (!stopping_ && state_.find(Leader{}) == nullptr) renew();
  for (const auto& [member, renewal] : state_.renewals()) silence_of(member);
  const std::set<MemberId> authors = std::exchange(authors_, {});
  for (MembershipObserver* observer : observers_) observer->on_progress(authors);
}

void Membership::on_added(const Record& record) {
  if (!is_member()) {
    const auto* member = std::get_if<Member>(&record);
    if (member != nullptr && joining_ != 0 && applying_ == joining_) become_member(member->id);
    return;
  }
  if (std::holds_alternative<Leader>(record)) notify_watchers_.request();
  for (MembershipObserver* observer : observers_) observer->on_added(record);
}

void Membership::on_removed(const Record& record, Removal removal) {
  if (const auto* member = std::get_if<Member>(&record)) {
    silences_.erase(member->id);
    notify_watchers_.request();
    if (member->id == self_)
      return drop_membership(stopping_ ? "" : "the others have taken it for dead");
  }
  if (!is_member()) return;
  for (MembershipObserver* observer : observers_) observer->on_removed(record, removal);
}

void Membership::on_updated(const SessionRecord& session_record) {
  if (!is_member()) return;
  for (MembershipObserver* observer : observers_) observer->on_updated(session_record);
}

void Membership::tick() {
  ticker_.start(interval());
  // With that much queued for an unreachable log, rejoining is cheaper than catching up.
  if (!leased_ && log_->unsettled_bytes() > environment_.settings.max_unsettled)
    drop_membership("it has been cut off for too long");
  if (is_member()) {
    renew();
  } else {
    try_to_join();
  }
}

void Membership::try_to_join() {
  if (stopping_ || unreadable_ || !log_->caught_up() || joining_ > log_->settled()) return;
  const std::string& name = environment_.settings.node;
  for (const Member* other : state_.all<Member>()) {
    if (other->node != name || other->process == process_) continue;
    // A member with this node's name is a previous run of this node, unless it keeps renewing.
    const auto known = silences_.find(other->id);
    if (known != silences_.end() && known->second.renewal != state_.renewals().at(other->id) &&
        !refusal_) {
      refusal_ = "another node is running under the name " + quote(name);
      if (was_member_) spdlog::error("realm {}: {}", environment_.realm_name(), *refusal_);
    }
    if (environment_.timers().now() - silence_of(other->id).since >= lease_of(*other)) {
      joining_ = log_->propose(encode(expulsion_of(other->id)));
    }
    return;
  }
  refusal_.reset();
  log_->abandon();
  const Member self{{}, name, process_, environment_.settings.lease.count()};
  joining_ = log_->propose(encode({StateEntry::Verb::add, self}));
}

void Membership::become_member(MemberId id) {
  self_ = id;
  was_member_ = true;
  joining_ = renewing_ = 0;
  spdlog::info("realm {}: node {} has joined the cluster", environment_.realm_name(),
               environment_.settings.node);
  for (const Record* record : state_.in_order()) {
    for (MembershipObserver* observer : observers_) observer->on_added(*record);
  }
  renew();
  for (MembershipObserver* observer : observers_) observer->on_node_joined();
  notify_watchers_.request();
}

void Membership::drop_membership(std::string_view cause) {
  if (!is_member()) return;
  if (!cause.empty()) {
    spdlog::warn("realm {}: node {} is out of the cluster, because {}", environment_.realm_name(),
                 environment_.settings.node, cause);
  }
  set_leased(false);
  self_ = {};
  silences_.clear();
  // Members are removed first, in the same order as when a single member leaves.
  std::vector<const Record*> records = state_.in_order();
  std::reverse(
      std::find_if(records.begin(), records.end(),
                   [](const Record* record) { return !std::holds_alternative<Member>(*record); }),
      records.end());
  for (const Record* record : records) {
    for (MembershipObserver* observer : observers_)
      observer->on_removed(*record, {EndReason::cluster});
  }
  for (MembershipObserver* observer : observers_) observer->on_node_left();
  notify_watchers_.request();
}

void Membership::renew() {
  if (renewing_ != 0 || !is_member()) return;
  renewal_sent_ = environment_.timers().now();
  renewing_ =
      propose_urgently({stopping_ ? StateEntry::Verb::renew : StateEntry::Verb::renew_and_lead});
}

void Membership::on_renewed() {
  const ProposalId renewal = std::exchange(renewing_, 0);
  const Instant now = environment_.timers().now();
  if (leased_ && now >= lease_ends_) expire_lease();
  // A renewal that precedes the LeaseLost record in the log must not restore the lease.
  if (renewal > lease_lost_) {
    lease_ends_ = renewal_sent_ + environment_.settings.lease - interval();
    lease_timer_.start_at(lease_ends_);
    set_leased(!stopping_ && now < lease_ends_);
  }
  if (!leased_ && !stopping_) return renew();
  // A renewal from before resign() may come after its entry, and take the leadership again.
  const Leader* leader = state_.find(Leader{});
  if (stopping_ && leader != nullptr && leader->term == state_.renewals().at(self_))
    add(LeaseLost{});

  // Expulsion also requires a lease's worth of this node's own renewals, so that nobody is expelled
  // because the log itself was down.
  for (const auto& [member, renewal] : state_.renewals()) {
    Silence& silence = silence_of(member);
    const Duration lease = lease_of(*state_.find(Member{member}));
    if (++silence.own_renewals >= std::max<Duration::rep>(lease / interval(), 2) &&
        now - silence.since >= lease) {
      propose_urgently(expulsion_of(member));
    }
  }
  // The tick that came meanwhile has sent nothing.
  if (now - renewal_sent_ > interval()) renew();
}

void Membership::expire_lease() {
  if (!leased_) return;
  spdlog::warn("realm {}: node {} could not renew its lease, and gives up its topics",
               environment_.realm_name(), environment_.settings.node);
  lease_lost_ = propose_urgently({StateEntry::Verb::add, LeaseLost{}});
  set_leased(false);
}

void Membership::set_leased(bool leased) {
  if (std::exchange(leased_, leased) == leased) return;
  if (!stopping_) ++lease_period_;
  for (MembershipObserver* observer : observers_) observer->on_lease_changed();
  notify_watchers_.request();
}

Membership::Silence& Membership::silence_of(MemberId member) {
  Silence& silence = silences_[member];
  const Position renewal = state_.renewals().at(member);
  if (silence.renewal != renewal) silence = {renewal, environment_.timers().now()};
  return silence;
}

// The entry has no effect if the member has renewed in the meantime.
StateEntry Membership::expulsion_of(MemberId member) const {
  return {StateEntry::Verb::remove, Member{member}, EndReason::heartbeat,
          state_.renewals().at(member)};
}

}  // namespace spillway::cluster
