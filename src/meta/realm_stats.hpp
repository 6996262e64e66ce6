// A realm's totals, as metrics and as spillway.realm.stats. Neither iterates over sessions, and
// both exclude remote sessions. Owned by the realm's thread.
#pragma once

#include <map>
#include <unordered_map>

#include "meta/metrics.hpp"
#include "policy/backlog_totals.hpp"
#include "policy/memory_budget.hpp"
#include "policy/spill_store.hpp"
#include "realm/realm.hpp"

namespace spillway::meta {

class RealmStats : private realm::Observer {
 public:
  // `spill` is null if spilling is off.
  RealmStats(realm::Realm& realm, const policy::BacklogTotals& backlogs,
             const policy::MemoryBudget& memory, const policy::SpillStore* spill);

  void add_metrics(Metrics& metrics) const;

 private:
  void add_backlog_metrics(Metrics& metrics) const;
  Value describe() const;

  void on_join(realm::Session& session) override;
  void on_leave(realm::Session& session) override;
  void on_slow(realm::Session& session, policy::LimitKind limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;
  void on_evicted(realm::Session& session, policy::LimitKind reason,
                  std::uint64_t dropped) override;

  realm::Realm& realm_;
  const policy::BacklogTotals& backlogs_;
  const policy::MemoryBudget& memory_;
  const policy::SpillStore* spill_;
  const Instant began_;
  std::uint64_t joined_ = 0;
  std::uint64_t left_ = 0;
  std::unordered_map<SessionId, Policy> slow_;
  std::map<Policy, std::uint64_t> slow_by_policy_;
  std::map<policy::BacklogCause, std::uint64_t> times_slow_;
  std::map<policy::LimitKind, std::uint64_t> evictions_;
};

}  // namespace spillway::meta
