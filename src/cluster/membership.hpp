// A node's life in the cluster: it joins, renews its lease, expels those that do not, and leaves.
// It holds the shared state, and tells the node's parts of it. It belongs to the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "cluster/environment.hpp"
#include "cluster/state/state.hpp"

namespace spillway::cluster {

// Parts see the state only while the node is a member: on entering they hear of every fact, and on
// its exit, when is_member() is already false, that every fact is removed.
class Part : public State::Watcher {
 public:
  virtual void on_entered() {}
  virtual void on_exited() {}
  // holds_lease() has changed.
  virtual void on_lease() {}
  // One of this node's entries has been applied, to whatever effect.
  virtual void on_applied(Ticket /*ticket*/, Position /*position*/) {}
  // After a run of entries, with those who wrote any but a renewal.
  virtual void on_progress(const std::set<MemberId>& /*authors*/) {}
};

class Membership final : public Standing, private Machine, private State::Watcher {
 public:
  explicit Membership(const Environment& environment);

  // Parts are told in the order that they were added.
  void add_part(Part& part) { parts_.push_back(&part); }

  MemberId self() const override { return self_; }
  std::uint64_t term() const override;
  bool is_gone(MemberId member) const override;
  void watch(std::function<void()> watcher) override { watchers_.push_back(std::move(watcher)); }

  bool is_member() const { return self_ != MemberId{}; }
  bool is_stopping() const { return stopping_; }
  // While it does, nobody else has this node's topics or its leadership. It asks the clock, so that
  // a process that was frozen knows at once.
  bool holds_lease() const { return leased_ && environment_.timers().now() < lease_ends_; }
  // Numbers the unbroken times with a lease. One that is given up for a shutdown runs to its end.
  std::uint64_t leases() const { return leases_; }
  bool still_holds(std::uint64_t lease) const {
    return lease == leases_ && environment_.timers().now() < lease_ends_;
  }
  const State& state() const { return state_; }
  const Log& log() const { return *log_; }
  // Why the node is not a member with a lease, if it is not.
  std::optional<Trouble> trouble() const;

  // Zero, with nothing proposed, unless the node is a member.
  Ticket propose(Entry entry);
  Ticket add(Fact fact) { return propose({Entry::Verb::add, std::move(fact)}); }
  Ticket remove(Fact fact, Ending why = Ending::given_up) {
    return propose({Entry::Verb::remove, std::move(fact), why});
  }

  // Gives up topics and leadership for good.
  void resign();
  // Gives up the membership. Unless all was delivered, the others' subscribers get a gap notice.
  void leave(bool all_delivered);

 private:
  // How long a member's last renewal has stood, as this node has seen it.
  struct Silence {
    Position renewal = 0;
    Instant since;
    unsigned own_renewals = 0;
  };

  void apply(std::string_view bytes, Position position, Ticket own) override;
  std::string snapshot() const override { return state_.snapshot(); }
  void restore(std::string_view snapshot) override;
  std::uint64_t checksum() const override { return state_.checksum(); }
  void on_progress() override;
  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;

  void tick();
  void try_to_join();
  void enter(MemberId id);
  void exit(std::string_view cause);
  void renew();
  void on_renewed();
  void lapse();
  void set_leased(bool leased);
  Silence& silence_of(MemberId member);
  void expel(MemberId member);
  void fail(const Failure& failure);
  Duration interval() const;

  const Environment& environment_;
  const std::uint64_t process_;
  State state_{*this};
  std::vector<Part*> parts_;
  std::vector<std::function<void()>> watchers_;
  Deferred tell_watchers_;
  Timer ticker_;
  Timer lease_timer_;

  MemberId self_{};
  bool was_member_ = false;
  bool stopping_ = false;
  bool leased_ = false;
  std::uint64_t leases_ = 0;
  Instant lease_ends_;
  Ticket joining_ = 0;    // the attempt to join, or to expel a former self, that is under way
  Ticket renewing_ = 0;   // the renewal that is under way
  Ticket resigning_ = 0;  // the resignation after the last lapse
  Ticket applying_ = 0;   // the entry that is being applied, if it is this node's
  Instant renewal_sent_;
  std::map<MemberId, Silence> silences_;
  std::set<MemberId> authors_;
  std::optional<std::string> refusal_;
  bool unreadable_ = false;  // the log holds what this release cannot apply
  std::unique_ptr<Log> log_;
};

}  // namespace spillway::cluster
