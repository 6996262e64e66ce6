// Calls, from CALL to their final answer. It belongs to the realm's thread, and takes only requests
// whose URIs the realm has checked. A method that returns a Failure has found a protocol violation.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "policy/timers.hpp"
#include "realm/registry.hpp"
#include "wamp/expected.hpp"

namespace spillway::realm {

class Dealer {
 public:
  Dealer(Courier& courier, const Observers& observers, const Settings& settings,
         const policy::Limits& limits, Timers& timers)
      : courier_(courier),
        settings_(settings),
        limits_(limits),
        timers_(timers),
        registry_(courier, observers, settings, limits) {}

  Registry& registry() { return registry_; }

  std::optional<Failure> call(Session& caller, const wamp::Call& request,
                              bool must_disclose = false);
  // Takes the message if it is a further part of a progressive invocation.
  bool continue_call(Session& caller, const wamp::Call& request);
  void cancel(Session& caller, const wamp::Cancel& request);
  std::optional<Failure> yield(Session& callee, const wamp::Yield& answer);
  std::optional<Failure> fail(Session& callee, const wamp::Error& answer);
  void remove(Session& session);

  // An id for an invocation that another node's dealer has made.
  RequestId reserve_invocation(const Session& callee);
  bool awaits_answer_from(const Session& callee) const;
  // Interrupts each of the callee's invocations, and refuses its call.
  void fail_invocations(const Session& callee, const Refusal& refusal);

 private:
  // What a call to a shared registration keeps, in case its callee is unavailable.
  struct Reroute {
    std::string procedure;
    wamp::OwnedPayload payload;
    std::size_t bytes;
    std::vector<SessionId> declined;
  };

  struct Call {
    Session* caller;
    RequestId request;
    RegistrationId registration{};
    Session* callee = nullptr;
    RequestId invocation{};
    Value details;  // of its invocations, whoever the callee is
    Duration timeout{};
    bool wants_progress = false;
    bool more_parts = false;  // the caller has not sent its last part
    bool passthru = false;
    std::unique_ptr<Timer> timer;
    std::unique_ptr<Reroute> reroute;
  };

  // One session's part in calls, as their caller and as their callee.
  struct Party {
    std::unordered_map<RequestId, Call> calls;
    std::unordered_map<RequestId, Call*> invocations;
    std::set<RequestId> ended_early;  // progressive invocations whose further parts are discarded
    RequestId last_invocation{};
    std::size_t reroute_bytes = 0;
  };

  std::optional<Refusal> start(Call& call, const wamp::Call& request, bool must_disclose);
  std::optional<Refusal> invoke(Call& call, const Callee& callee, const wamp::Payload& payload);
  void reroute(Call& call);
  Expected<Call*> answered_call(Session& callee, RequestId invocation);
  void interrupt(const Call& call, std::string_view mode);
  // Both destroy the call.
  void refuse(Call& call, const Refusal& refusal);
  void end(Call& call);

  Courier& courier_;
  const Settings& settings_;
  const policy::Limits& limits_;
  Timers& timers_;
  Registry registry_;
  std::unordered_map<SessionId, Party> parties_;
};

}  // namespace spillway::realm
