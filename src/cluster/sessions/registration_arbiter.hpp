// Delays a REGISTER until the state log has decided which callee gets the procedure. If the log
// does not answer in time, the callee is registered locally, and is revoked later if another callee
// was first. Owned by the realm's thread.
#pragma once

#include <deque>
#include <optional>
#include <unordered_set>

#include "cluster/sessions/replication_barrier.hpp"

namespace spillway::cluster {

// It must be the realm's last filter of REGISTER, so that only authorized requests are proposed.
class RegistrationArbiter final : public realm::RequestFilter, private MembershipObserver {
 public:
  RegistrationArbiter(const Environment& environment, Membership& membership);

  realm::Decision check(realm::Session& session, const realm::AccessRequest& attempt) override {
    if (attempt.action != realm::Action::register_) return realm::Allow{};
    return check_registration(session, attempt);
  }

  // How much longer the ReplicationBarrier may delay the reply to the session's current request.
  Duration hold_timeout_for(const realm::Session& session) const;

 private:
  struct PendingRegistration {
    RegistrationRecord record;
    ProposalId proposal_id = 0;
    Instant deadline;
  };

  struct Decided {
    SessionId session{};
    std::uint64_t message = 0;
    Instant deadline;
  };

  void on_applied(ProposalId proposal_id, Position position) override;

  realm::Decision check_registration(realm::Session& session, const realm::AccessRequest& attempt);
  bool is_decided_for(const realm::Session& session) const;
  void decide_first();
  void expire();

  const Environment& environment_;
  Membership& membership_;
  std::deque<PendingRegistration> pending_;
  std::unordered_set<SessionId> pending_sessions_;
  std::optional<Decided> decided_;
  Timer deadline_;
};

}  // namespace spillway::cluster
