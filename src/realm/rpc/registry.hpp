// The dealer's registrations: which sessions registered which procedures, and which callee gets the
// next call. Owned by the realm's thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/expected.hpp"
#include "policy/limits.hpp"
#include "realm/message_sender.hpp"
#include "realm/observer.hpp"
#include "realm/route_ids.hpp"
#include "realm/settings.hpp"
#include "realm/state_budget.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::realm {

// The revocation reason when another callee uses force_reregister. Crossbar gives the same reason.
inline constexpr std::string_view kUnregistered = "wamp.error.unregistered";

enum class Invoke : std::uint8_t { single, first, last, roundrobin, random };

std::string_view name_of(Invoke invoke);

// The parsed options of a REGISTER.
struct RegisterOptions {
  Invoke invoke = Invoke::single;
  bool forward_timeout = false;
  bool disclose_caller = false;
  // Only the callee's own node knows these two.
  bool force_reregister = false;
  std::uint64_t concurrency = 0;  // zero for no limit

  // Whether the callee can join a registration whose invocation policy is `existing`.
  bool can_share(Invoke existing) const { return invoke != Invoke::single && invoke == existing; }
};

struct Callee : RegisterOptions {
  Session* session;
};

struct Registration {
  RegistrationId id{};
  std::string procedure;
  wamp::Match match = wamp::Match::exact;
  Invoke invoke = Invoke::single;
  std::chrono::system_clock::time_point created;
  std::vector<Callee> callees;  // in the order that they registered
  std::size_t turn = 0;         // for roundrobin

  // Whether a call may skip a callee that is at its concurrency limit. With `first` and `last` it
  // must not.
  bool balances_load() const { return invoke == Invoke::roundrobin || invoke == Invoke::random; }
};

class InvocationSlots;

class Registry {
 public:
  Registry(MessageSender& message_sender, const Observers& observers, const Settings& settings,
           const policy::Limits& limits, StateBudget& budget)
      : message_sender_(message_sender),
        observers_(observers),
        settings_(settings),
        limits_(limits),
        budget_(budget) {}

  void derive_ids_from_names() { ids_.derive_from_names(); }

  // Validates a registration as register_procedure() does, without adding it.
  Expected<RegisterOptions, WampError> check(const Session& callee, wamp::Match match,
                                             std::string_view procedure,
                                             const Value& options) const;
  std::optional<WampError> register_procedure(Session& callee, const wamp::Register& request,
                                              wamp::Match match);
  void unregister_procedure(Session& callee, const wamp::Unregister& request);
  // Ends a registration on the router's initiative, and notifies the callee.
  void revoke(Session& callee, RegistrationId registration, std::string_view reason);
  void remove(Session& session);
  // Replay a registration change that the cluster has agreed on. They send no reply and check
  // nothing.
  void add_remote(Session& callee, wamp::Match match, std::string_view procedure,
                  const RegisterOptions& register_options);
  void remove_remote(Session& callee, wamp::Match match, std::string_view procedure);
  // Moves the session to the end of the registration's callees, if it is among them.
  void move_to_end(const Session& callee, wamp::Match match, std::string_view procedure);

  // Prefers an exact match, then the longest prefix, then the wildcard pattern whose first wildcard
  // comes latest. A pattern counts only if one of its callees has the right to register this
  // procedure.
  const Registration* best_match(std::string_view procedure) const;
  // Null if every callee has declined or is unreachable, or the registration is gone. A callee at
  // its concurrency limit is chosen only if no other can take the call.
  const Callee* choose(RegistrationId id, std::string_view procedure,
                       std::span<const SessionId> declined, const InvocationSlots& slots);

  const Registration* find(wamp::Match match, std::string_view procedure) const {
    return index_.find(match, procedure);
  }
  // Null unless the session is one of its callees.
  const Callee* find_callee(const Session& session, RegistrationId id) const;
  const std::map<RegistrationId, Registration*>& registrations() const { return by_id_; }
  std::vector<const Registration*> registrations_of(const Session& session) const;
  bool is_callee(const Session& session, RegistrationId id) const;

 private:
  Registration& add_callee(Session& callee, wamp::Match match, std::string_view procedure,
                           const RegisterOptions& register_options);
  void remove_callee(Session& callee, RegistrationId id);

  MessageSender& message_sender_;
  const Observers& observers_;
  const Settings& settings_;
  const policy::Limits& limits_;
  StateBudget& budget_;
  wamp::PatternIndex<Registration> index_;
  std::map<RegistrationId, Registration*> by_id_;
  std::unordered_map<SessionId, std::unordered_set<RegistrationId>> by_session_;
  RouteIds<RegistrationId> ids_;
};

}  // namespace spillway::realm
