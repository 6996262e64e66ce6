// Which sessions have registered which procedures, and whose turn it is to be called. It belongs to
// the realm's thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "policy/limits.hpp"
#include "realm/courier.hpp"
#include "realm/observer.hpp"
#include "realm/route_ids.hpp"
#include "realm/settings.hpp"
#include "wamp/expected.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::realm {

enum class Invoke : std::uint8_t { single, first, last, roundrobin, random };

std::string_view name_of(Invoke invoke);

// What the options of a REGISTER ask for.
struct CalleeTerms {
  Invoke invoke = Invoke::single;
  bool forward_timeout = false;
  bool disclose_caller = false;

  // Whether the callee can join a registration that was made with `existing`.
  bool can_share(Invoke existing) const { return invoke != Invoke::single && invoke == existing; }
};

struct Callee : CalleeTerms {
  Session* session;
};

struct Registration {
  RegistrationId id{};
  std::string procedure;
  wamp::Match match = wamp::Match::exact;
  Invoke invoke = Invoke::single;
  std::chrono::system_clock::time_point created;
  std::vector<Callee> callees;  // in the order that they registered
  std::size_t turn = 0;         // of roundrobin
};

class Registry {
 public:
  Registry(Courier& courier, const Observers& observers, const Settings& settings,
           const policy::Limits& limits)
      : courier_(courier), observers_(observers), settings_(settings), limits_(limits) {}

  void derive_ids_from_names() { ids_.derive_from_names(); }

  // What enrol() would do with it.
  Expected<CalleeTerms, Refusal> check(const Session& callee, wamp::Match match,
                                       std::string_view procedure, const Value& options) const;
  std::optional<Refusal> enrol(Session& callee, const wamp::Register& request, wamp::Match match);
  void withdraw(Session& callee, const wamp::Unregister& request);
  // Ends one of the session's registrations against its will.
  void revoke(Session& callee, RegistrationId registration, std::string_view reason);
  void remove(Session& session);
  // These two tell the session nothing, and check nothing: they repeat what the cluster has agreed.
  void add_remote(Session& callee, wamp::Match match, std::string_view procedure,
                  const CalleeTerms& terms);
  void remove_remote(Session& callee, wamp::Match match, std::string_view procedure);
  // Makes it the latest callee, if it is one.
  void move_to_end(const Session& callee, wamp::Match match, std::string_view procedure);

  // An exact match, else the longest prefix, else the wildcard pattern that is literal for longest.
  // A pattern counts only if one of its callees could have registered this very procedure.
  const Registration* best_match(std::string_view procedure) const;
  // Null if every callee has declined or is unreachable, or the registration is gone.
  const Callee* choose(RegistrationId id, std::string_view procedure,
                       std::span<const SessionId> declined);

  const Registration* find(wamp::Match match, std::string_view procedure) const {
    return index_.find(match, procedure);
  }
  const std::map<RegistrationId, Registration*>& registrations() const { return by_id_; }
  std::vector<const Registration*> registrations_of(const Session& session) const;
  bool is_callee(const Session& session, RegistrationId id) const;

 private:
  Registration& enter(Session& callee, wamp::Match match, std::string_view procedure,
                      const CalleeTerms& terms);
  void leave(Session& callee, RegistrationId id);

  Courier& courier_;
  const Observers& observers_;
  const Settings& settings_;
  const policy::Limits& limits_;
  wamp::PatternIndex<Registration> index_;
  std::map<RegistrationId, Registration*> by_id_;
  std::unordered_map<SessionId, std::unordered_set<RegistrationId>> by_session_;
  RouteIds<RegistrationId> ids_;
};

}  // namespace spillway::realm
