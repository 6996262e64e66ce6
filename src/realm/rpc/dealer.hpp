// The WAMP dealer: tracks each call from CALL to its final RESULT or ERROR. The realm validates
// URIs before it calls the dealer. A returned Failure is a protocol violation. Owned by the realm's
// thread.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/expected.hpp"
#include "base/timers.hpp"
#include "realm/rpc/invocation_slots.hpp"
#include "realm/rpc/registry.hpp"

namespace spillway::realm {

// A key in the details of wamp.error.unavailable from another node: the callee there is at its
// concurrency limit.
inline constexpr const char* kCalleeBusy = "busy";

class Dealer {
 public:
  Dealer(MessageSender& message_sender, const Observers& observers, const Settings& settings,
         const policy::Limits& limits, StateBudget& budget, Timers& timers)
      : message_sender_(message_sender),
        settings_(settings),
        limits_(limits),
        budget_(budget),
        timers_(timers),
        registry_(message_sender, observers, settings, limits, budget) {}

  Registry& registry() { return registry_; }
  InvocationSlots& slots() { return slots_; }

  std::optional<Failure> call(Session& caller, const wamp::Call& request,
                              bool must_disclose = false);
  // Handles the message and returns true if it continues a progressive invocation. If `refusal` is
  // set, the call ends with that error instead.
  bool continue_call(Session& caller, const wamp::Call& request,
                     const WampError* refusal = nullptr);
  // For a progressive invocation that has ended, or whose first part was refused.
  void discard_further_parts(const Session& caller, RequestId request);
  void cancel(Session& caller, const wamp::Cancel& request);
  std::optional<Failure> yield(Session& callee, const wamp::Yield& response);
  std::optional<Failure> fail(Session& callee, const wamp::Error& response);
  void remove(Session& session);

  // Allocates an invocation id for a call that another node's dealer routed to this callee.
  RequestId reserve_invocation(const Session& callee);
  bool has_pending_invocations(const Session& callee) const;
  // Interrupts each of the callee's invocations, and sends the error to its caller.
  void fail_invocations(const Session& callee, const WampError& refusal);

 private:
  // A copy of a call to a shared registration, kept to retry it if the callee is unavailable.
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
    Value details;  // for INVOCATION, the same for any callee
    Duration timeout{};
    std::size_t charged = 0;  // to the StateBudget
    bool wants_progress = false;
    bool more_parts = false;  // the caller has not sent its last part
    bool passthru = false;
    std::unique_ptr<Timer> timer;
    std::unique_ptr<Reroute> reroute;
  };

  // The pending calls of one session, as caller and as callee.
  struct SessionCalls {
    std::unordered_map<RequestId, Call> calls;
    std::unordered_map<RequestId, Call*> invocations;
    std::set<RequestId> ended_early;  // progressive invocations whose further parts are discarded
    RequestId last_invocation{};
    std::size_t reroute_bytes = 0;
  };

  std::optional<WampError> start(Call& call, const wamp::Call& request, bool must_disclose);
  std::optional<WampError> invoke(Call& call, const Callee& callee, const wamp::Payload& payload);
  // Tries another callee, because this one declined or its node found it busy.
  void reroute(Call& call, bool was_busy);
  Expected<Call*> call_for_invocation(Session& callee, RequestId invocation);
  void interrupt(const Call& call, std::string_view mode);
  // Both destroy the call.
  void refuse(Call& call, const WampError& refusal);
  void end(Call& call);

  MessageSender& message_sender_;
  const Settings& settings_;
  const policy::Limits& limits_;
  StateBudget& budget_;
  Timers& timers_;
  Registry registry_;
  InvocationSlots slots_{limits_};
  std::unordered_map<SessionId, SessionCalls> calls_by_session_;
};

}  // namespace spillway::realm
