// The nodes that this one has seen die or leave, and that have not come back. Owned by the realm's
// thread.
#pragma once

#include <deque>
#include <string>

#include "cluster/membership.hpp"

namespace spillway::cluster {

class DepartedNodes final : private MembershipObserver {
 public:
  DepartedNodes(const Environment& environment, Membership& membership);

  // The field `gone` of spillway.cluster.status.
  Value describe() const;

 private:
  struct Departure {
    std::string node;
    bool has_died;
    std::uint64_t since_ms;
    Instant shown_until;
  };

  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;

  const Environment& environment_;
  const Membership& membership_;
  std::deque<Departure> departures_;  // oldest first
};

}  // namespace spillway::cluster
