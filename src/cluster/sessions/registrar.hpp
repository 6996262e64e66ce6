// Has the shared log decide who gets a procedure, before the registry takes a REGISTER. Where the
// log does not answer in time the callee gets it here, and loses it if another turns out to have
// been first. It belongs to the realm's thread.
#pragma once

#include <deque>
#include <optional>
#include <unordered_set>

#include "cluster/sessions/holdback.hpp"

namespace spillway::cluster {

// It must be the realm's last gate for registering, so that only those with the right are proposed.
class Registrar final : public realm::Gate, private Part {
 public:
  Registrar(const Environment& environment, Membership& membership);

  realm::Decision check(realm::Session& session, const realm::Attempt& attempt) override {
    if (attempt.action != realm::Action::register_) return realm::Allow{};
    return check_registration(session, attempt);
  }

  // How long the session's present change may still be held back.
  Duration patience_for(const realm::Session& session) const;

 private:
  struct Bid {
    Registered fact;
    Ticket ticket = 0;
    Instant deadline;
  };

  struct Decided {
    SessionId session{};
    std::uint64_t message = 0;
    Instant deadline;
  };

  void on_applied(Ticket ticket, Position position) override;

  realm::Decision check_registration(realm::Session& session, const realm::Attempt& attempt);
  bool is_decided_for(const realm::Session& session) const;
  void decide_first();
  void expire();

  const Environment& environment_;
  Membership& membership_;
  std::deque<Bid> bids_;
  std::unordered_set<SessionId> bidders_;
  std::optional<Decided> decided_;
  Timer deadline_;
};

}  // namespace spillway::cluster
