#include "cluster/membership.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "wamp/random_id.hpp"

namespace spillway::cluster {
namespace {

// A node gives up one interval before the others may take over, which is its margin for the drift
// of clocks, and for its providers to hear.
constexpr unsigned kRenewalsPerLease = 6;
// While the log is out of reach. Past it the node starts over, which is cheaper than catching up.
constexpr std::size_t kMostUnsettled = std::size_t{128} << 20;

Duration lease_of(const Member& member) { return std::chrono::milliseconds(member.lease_ms); }

}  // namespace

Membership::Membership(const Environment& environment)
    : environment_(environment),
      process_(wamp::random_id_number()),
      tell_watchers_(environment,
                     [this] {
                       for (const auto& watcher : watchers_) watcher();
                     }),
      ticker_(environment.timers(), [this] { tick(); }),
      lease_timer_(environment.timers(), [this] { lapse(); }),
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

std::optional<Trouble> Membership::trouble() const {
  if (refusal_) return Trouble{Trouble::Kind::refused, *refusal_};
  if (holds_lease()) return std::nullopt;
  if (auto trouble = environment_.bus.trouble()) return trouble;
  if (auto trouble = log_->trouble()) return trouble;
  const char* cause = stopping_     ? "this node is leaving the cluster"
                      : is_member() ? "this node holds no lease in the shared log"
                                    : "this node is joining the cluster";
  return Trouble{Trouble::Kind::timeout, cause};
}

Ticket Membership::propose(Entry entry) {
  if (!is_member()) return 0;
  entry.author = self_;
  return log_->propose(encode(entry));
}

void Membership::resign() {
  if (std::exchange(stopping_, true)) return;
  add(Resigned{});
  set_leased(false);
}

void Membership::leave(bool all_delivered) {
  remove(Member{self_}, all_delivered ? Ending::shutdown : Ending::cluster);
}

void Membership::apply(std::string_view bytes, Position position, Ticket own) {
  if (unreadable_) return;
  const auto entry = decode_entry(bytes);
  if (!entry) return fail(entry.error());
  applying_ = own;
  state_.apply(*entry, position);
  if (!is_member()) return;
  if (entry->verb < Entry::Verb::renew) authors_.insert(entry->author);
  if (own == 0) return;
  if (own == renewing_) return on_renewed();
  for (Part* part : parts_) part->on_applied(own, position);
}

void Membership::restore(std::string_view snapshot) {
  // An older state would have this node forward less than its peers rely on.
  exit("its state is being rebuilt");
  joining_ = 0;
  silences_.clear();
  if (const auto failure = state_.restore(snapshot)) fail(*failure);
}

void Membership::fail(const Failure& failure) {
  spdlog::error("realm {}: {}", environment_.realm_name(), failure.message);
  unreadable_ = true;
  refusal_ = failure.message;
  exit("it cannot read the shared log");
}

void Membership::on_progress() {
  if (!is_member()) return try_to_join();
  // Whoever renews first leads.
  if (!stopping_ && state_.find(Leader{}) == nullptr) renew();
  for (const auto& [member, renewal] : state_.renewals()) silence_of(member);
  const std::set<MemberId> authors = std::exchange(authors_, {});
  for (Part* part : parts_) part->on_progress(authors);
}

void Membership::on_added(const Fact& fact) {
  if (!is_member()) {
    const auto* member = std::get_if<Member>(&fact);
    if (member != nullptr && joining_ != 0 && applying_ == joining_) enter(member->id);
    return;
  }
  if (std::holds_alternative<Leader>(fact)) tell_watchers_.request();
  for (Part* part : parts_) part->on_added(fact);
}

void Membership::on_removed(const Fact& fact, Removal removal) {
  if (const auto* member = std::get_if<Member>(&fact)) {
    silences_.erase(member->id);
    tell_watchers_.request();
    if (member->id == self_) return exit(stopping_ ? "" : "the others have taken it for dead");
  }
  if (!is_member()) return;
  for (Part* part : parts_) part->on_removed(fact, removal);
}

void Membership::tick() {
  ticker_.start(interval());
  if (!leased_ && log_->unsettled_bytes() > kMostUnsettled)
    exit("it has been cut off for too long");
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
    // It is an earlier run of this node, unless it goes on renewing.
    const auto known = silences_.find(other->id);
    if (known != silences_.end() && known->second.renewal != state_.renewals().at(other->id) &&
        !refusal_) {
      refusal_ = "another node is running under the name " + quote(name);
      if (was_member_) spdlog::error("realm {}: {}", environment_.realm_name(), *refusal_);
    }
    if (environment_.timers().now() - silence_of(other->id).since >= lease_of(*other)) {
      expel(other->id);
      joining_ = log_->proposed();
    }
    return;
  }
  refusal_.reset();
  log_->abandon();
  const Member self{{}, name, process_, environment_.settings.lease.count()};
  joining_ = log_->propose(encode({Entry::Verb::add, self}));
}

void Membership::enter(MemberId id) {
  self_ = id;
  was_member_ = true;
  joining_ = renewing_ = 0;
  spdlog::info("realm {}: node {} has joined the cluster", environment_.realm_name(),
               environment_.settings.node);
  for (const Fact* fact : state_.in_order()) {
    for (Part* part : parts_) part->on_added(*fact);
  }
  renew();
  for (Part* part : parts_) part->on_entered();
  tell_watchers_.request();
}

void Membership::exit(std::string_view cause) {
  if (!is_member()) return;
  if (!cause.empty()) {
    spdlog::warn("realm {}: node {} is out of the cluster, because {}", environment_.realm_name(),
                 environment_.settings.node, cause);
  }
  set_leased(false);
  self_ = {};
  silences_.clear();
  // The members first, as when one of them goes.
  std::vector<const Fact*> facts = state_.in_order();
  std::reverse(
      std::find_if(facts.begin(), facts.end(),
                   [](const Fact* fact) { return !std::holds_alternative<Member>(*fact); }),
      facts.end());
  for (const Fact* fact : facts) {
    for (Part* part : parts_) part->on_removed(*fact, {Ending::cluster});
  }
  for (Part* part : parts_) part->on_exited();
  tell_watchers_.request();
}

void Membership::renew() {
  if (renewing_ != 0) return;
  renewal_sent_ = environment_.timers().now();
  renewing_ = propose({stopping_ ? Entry::Verb::renew : Entry::Verb::renew_and_lead});
}

void Membership::on_renewed() {
  const Ticket renewal = std::exchange(renewing_, 0);
  const Instant now = environment_.timers().now();
  if (leased_ && now >= lease_ends_) lapse();
  // A renewal that is ahead of the resignation in the log must not bring the lease back.
  if (renewal > resigning_) {
    lease_ends_ = renewal_sent_ + environment_.settings.lease - interval();
    lease_timer_.start_at(lease_ends_);
    set_leased(!stopping_ && now < lease_ends_);
  }
  if (!leased_ && !stopping_) return renew();

  // Counted in renewals too, so that nobody is expelled for a time when the log itself stood still.
  for (const auto& [member, renewal] : state_.renewals()) {
    Silence& silence = silence_of(member);
    const Duration lease = lease_of(*state_.find(Member{member}));
    if (++silence.own_renewals >= std::max<Duration::rep>(lease / interval(), 2) &&
        now - silence.since >= lease) {
      expel(member);
    }
  }
}

void Membership::lapse() {
  if (!leased_) return;
  spdlog::warn("realm {}: node {} could not renew its lease, and gives up its topics",
               environment_.realm_name(), environment_.settings.node);
  resigning_ = add(Resigned{});
  set_leased(false);
}

void Membership::set_leased(bool leased) {
  if (std::exchange(leased_, leased) == leased) return;
  if (!stopping_) ++leases_;
  for (Part* part : parts_) part->on_lease();
  tell_watchers_.request();
}

Membership::Silence& Membership::silence_of(MemberId member) {
  Silence& silence = silences_[member];
  const Position renewal = state_.renewals().at(member);
  if (silence.renewal != renewal) silence = {renewal, environment_.timers().now()};
  return silence;
}

// It has no effect if the member has renewed meanwhile.
void Membership::expel(MemberId member) {
  log_->propose(encode({Entry::Verb::remove, Member{member}, Ending::heartbeat,
                        state_.renewals().at(member), self_}));
}

}  // namespace spillway::cluster
