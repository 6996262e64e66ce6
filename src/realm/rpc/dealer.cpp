#include "realm/rpc/dealer.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

constexpr std::string_view kFeatureNotSupported = "wamp.error.feature_not_supported";
constexpr std::string_view kCallTimedOut = "wamp.error.timeout";

// The payload bytes kept for rerouting, per caller. Calls beyond this cannot be rerouted.
constexpr std::size_t kMaxRerouteBytes = std::size_t{64} << 20;
constexpr std::chrono::duration<double, std::milli> kMaxCallTimeout = std::chrono::days(3650);

// A client chooses some of the texts in them, such as a transaction's hash.
std::size_t cost_of_details(const Value& details) {
  std::size_t cost = 0;
  for (const Value& value : details) {
    cost += 100 + (value.is_string() ? value.get_ref<const std::string&>().size() : 0);
  }
  return cost;
}

}  // namespace

std::optional<Failure> Dealer::call(Session& caller, const wamp::Call& request,
                                    bool must_disclose) {
  if (uses_passthru(request.options) && !caller.features.caller_passthru) {
    return Failure{passthru_not_announced("CALL")};
  }
  const auto [entry, is_new] = calls_by_session_[caller.id].calls.try_emplace(
      request.request, Call{&caller, request.request});
  if (!is_new) {
    return Failure{fmt::format("CALL reuses the id {} of a pending call", number(request.request))};
  }
  ++message_sender_.counters().calls;
  Call& call = entry->second;
  call.more_parts = wamp::is_set(request.options, "progress");
  if (const auto refusal = start(call, request, must_disclose)) refuse(call, *refusal);
  return std::nullopt;
}

bool Dealer::continue_call(Session& caller, const wamp::Call& request, const WampError* refusal) {
  SessionCalls& own = calls_by_session_[caller.id];
  const bool more_parts = wamp::is_set(request.options, "progress");
  if (own.ended_early.contains(request.request)) {
    if (!more_parts) own.ended_early.erase(request.request);
    return true;
  }
  const auto found = own.calls.find(request.request);
  if (found == own.calls.end() || !found->second.more_parts) return false;

  Call& call = found->second;
  call.more_parts = more_parts;
  Value details = call.details;
  if (more_parts) details["progress"] = true;
  const std::optional<WampError> failure =
      refusal != nullptr ? *refusal
                         : message_sender_.send(
                               *call.callee, wamp::Invocation{call.invocation, call.registration,
                                                              std::move(details), request.payload});
  if (failure) {
    interrupt(call, "killnowait");
    refuse(call, *failure);
  }
  return true;
}

void Dealer::discard_further_parts(const Session& caller, RequestId request) {
  auto& ended = calls_by_session_[caller.id].ended_early;
  ended.insert(request);
  if (ended.size() > limits_.max_pending_calls) ended.erase(ended.begin());
}

void Dealer::cancel(Session& caller, const wamp::Cancel& request) {
  auto& calls = calls_by_session_[caller.id].calls;
  const auto found = calls.find(request.request);
  if (found == calls.end()) return;
  Call& call = found->second;

  const Value* mode = wamp::find(request.options, "mode");
  const auto mode_is = [&](const char* name) { return mode != nullptr && *mode == name; };
  if (mode_is("kill") && call.callee->features.call_canceling) {
    // A canceled call must not start again elsewhere.
    if (call.reroute) calls_by_session_[caller.id].reroute_bytes -= call.reroute->bytes;
    call.reroute.reset();
    return interrupt(call, "kill");
  }
  interrupt(call, mode_is("skip") ? "skip" : "killnowait");
  refuse(call, {error::kCanceled, "the caller canceled the call"});
}

std::optional<Failure> Dealer::yield(Session& callee, const wamp::Yield& response) {
  Value details;
  const bool passthru = forward_passthru(response.options, details);
  if (passthru && !callee.features.callee_passthru) return Failure{passthru_not_announced("YIELD")};
  const bool is_progress = wamp::is_set(response.options, "progress");
  if (!is_progress) slots_.release(callee.id, response.request);
  const auto found = call_for_invocation(callee, response.request);
  if (!found) return found.error();
  if (*found == nullptr) return std::nullopt;
  Call& call = **found;

  if (is_progress && !call.wants_progress) return std::nullopt;
  if (is_progress) details["progress"] = true;
  const auto refusal =
      passthru && !call.caller->features.caller_passthru
          ? WampError{kFeatureNotSupported, "the result uses payload passthru mode"}
          : message_sender_.send(*call.caller,
                                 wamp::Result{call.request, std::move(details), response.payload});
  if (refusal) {
    if (is_progress) interrupt(call, "killnowait");
    refuse(call, *refusal);
  } else if (!is_progress) {
    end(call);
  } else if (call.timer) {
    call.timer->start(call.timeout);
  }
  return std::nullopt;
}

std::optional<Failure> Dealer::fail(Session& callee, const wamp::Error& response) {
  slots_.release(callee.id, response.request);
  const auto found = call_for_invocation(callee, response.request);
  if (!found) return found.error();
  if (*found == nullptr) return std::nullopt;
  Call& call = **found;

  Value details;
  forward_passthru(response.details, details);
  if (response.error == error::kUnavailable) {
    reroute(call, callee.remote && wamp::is_set(response.details, kCalleeBusy));
  } else if (const auto refusal = message_sender_.send(
                 *call.caller, wamp::Error{wamp::Call::kType, call.request, std::move(details),
                                           response.error, response.payload})) {
    refuse(call, *refusal);
  } else {
    end(call);
  }
  return std::nullopt;
}

void Dealer::remove(Session& session) {
  registry_.remove(session);
  slots_.remove(session.id);
  const auto found = calls_by_session_.find(session.id);
  if (found == calls_by_session_.end()) return;
  SessionCalls& own = found->second;
  while (!own.calls.empty()) {
    interrupt(own.calls.begin()->second, "killnowait");
    end(own.calls.begin()->second);
  }
  fail_invocations(session, {error::kCanceled, "the callee left before it answered"});
  calls_by_session_.erase(session.id);
}

RequestId Dealer::reserve_invocation(const Session& callee) {
  SessionCalls& own = calls_by_session_[callee.id];
  return own.last_invocation = next_id(own.last_invocation);
}

bool Dealer::has_pending_invocations(const Session& callee) const {
  const auto found = calls_by_session_.find(callee.id);
  return found != calls_by_session_.end() && !found->second.invocations.empty();
}

void Dealer::fail_invocations(const Session& callee, const WampError& refusal) {
  while (has_pending_invocations(callee)) {
    Call& call = *calls_by_session_.at(callee.id).invocations.begin()->second;
    interrupt(call, "killnowait");
    refuse(call, refusal);
  }
}

std::optional<WampError> Dealer::start(Call& call, const wamp::Call& request, bool must_disclose) {
  const Value& options = request.options;
  if (auto refusal = check_call_options(options)) return refusal;
  if (auto refusal = check_flags(options, {"receive_progress", "disclose_me", "progress"})) {
    return refusal;
  }
  if (const Value* timeout = wamp::find(options, "timeout")) {
    if (!timeout->is_number() || !(timeout->get<double>() >= 0)) {
      return WampError{error::kInvalidArgument, "timeout must be a number, and not below zero"};
    }
    call.timeout = std::chrono::ceil<Duration>(
        std::min(timeout->get<double>() * settings_.call_timeout_unit, kMaxCallTimeout));
    call.details["timeout"] = *timeout;
  }
  const Registration* registration = registry_.best_match(request.procedure);
  if (registration == nullptr) {
    return WampError{error::kNoSuchProcedure, "nobody has registered " + quote(request.procedure)};
  }
  SessionCalls& own = calls_by_session_[call.caller->id];
  // The count already includes this call.
  if (own.calls.size() > limits_.max_pending_calls) {
    return WampError{error::kLimitExceeded,
                     fmt::format("a session may have {} pending calls (max_pending_calls)",
                                 limits_.max_pending_calls)};
  }

  call.registration = registration->id;
  call.wants_progress = wamp::is_set(options, "receive_progress");
  call.passthru = forward_passthru(options, call.details);
  forward_transaction_hash(options, call.details);
  if (registration->match != wamp::Match::exact) call.details["procedure"] = request.procedure;
  if (must_disclose || wamp::is_set(options, "disclose_me")) {
    disclose(*call.caller, "caller", call.details);
  }
  std::size_t cost = StateBudget::cost_of(request.procedure);
  if (!call.details.is_null()) cost += cost_of_details(call.details);
  if (!budget_.has_room(*call.caller, cost)) return budget_.refusal();
  const std::size_t bytes = request.payload.size();
  if (registration->callees.size() > 1 && !call.more_parts &&
      own.reroute_bytes + bytes <= kMaxRerouteBytes &&
      budget_.has_room(*call.caller, cost + bytes)) {
    cost += bytes;
    own.reroute_bytes += bytes;
    call.reroute = std::make_unique<Reroute>(
        Reroute{std::string(request.procedure), wamp::OwnedPayload(request.payload), bytes});
  }
  budget_.charge(*call.caller, call.charged = cost);
  const Callee* callee = registry_.choose(registration->id, request.procedure, {}, slots_);
  if (callee == nullptr) {
    return WampError{error::kClusterUnavailable, "every callee of " + quote(request.procedure) +
                                                     " is on a node that is out of reach"};
  }
  return invoke(call, *callee, request.payload);
}

std::optional<WampError> Dealer::invoke(Call& call, const Callee& callee,
                                        const wamp::Payload& payload) {
  if (!slots_.has_room(callee, call.registration)) return callee_is_busy();
  const ClientFeatures& features = callee.session->features;
  if (call.more_parts && !(features.progressive_invocations && features.call_canceling)) {
    return WampError{kFeatureNotSupported, "the callee does not take progressive invocations"};
  }
  if (call.passthru && !features.callee_passthru) {
    return WampError{kFeatureNotSupported, "the callee does not support payload passthru mode"};
  }
  Value details = call.details;
  if (details.is_object() && !callee.forward_timeout) details.erase("timeout");
  if (callee.disclose_caller) disclose(*call.caller, "caller", details);
  if (call.wants_progress && features.progressive_results) details["receive_progress"] = true;
  if (call.more_parts) {
    // Later parts go to this callee, with the same details as the first part.
    call.details = details;
    details["progress"] = true;
  }

  SessionCalls& own = calls_by_session_[callee.session->id];
  const RequestId invocation = next_id(own.last_invocation);
  if (auto refusal = message_sender_.send(
          *callee.session,
          wamp::Invocation{invocation, call.registration, std::move(details), payload})) {
    return refusal;
  }
  call.callee = callee.session;
  call.invocation = own.last_invocation = invocation;
  own.invocations[invocation] = &call;
  slots_.take(callee, call.registration, invocation, call.more_parts);

  if (call.timeout > Duration{} && !callee.forward_timeout && !call.timer) {
    call.timer = std::make_unique<Timer>(timers_, [this, &call] {
      interrupt(call, "killnowait");
      refuse(call, {kCallTimedOut, "the callee did not answer within the call's timeout"});
    });
    call.timer->start(call.timeout);
  }
  return std::nullopt;
}

void Dealer::reroute(Call& call, bool was_busy) {
  const auto registration = registry_.registrations().find(call.registration);
  const Callee* next = nullptr;
  if (call.reroute && registration != registry_.registrations().end() &&
      (!was_busy || registration->second->balances_load())) {
    call.reroute->declined.push_back(call.callee->id);
    next = registry_.choose(call.registration, call.reroute->procedure, call.reroute->declined,
                            slots_);
  }
  if (next == nullptr) {
    return refuse(call, was_busy ? callee_is_busy()
                                 : WampError{error::kNoAvailableCallee, "no callee is available"});
  }
  calls_by_session_[std::exchange(call.callee, nullptr)->id].invocations.erase(call.invocation);
  if (const auto refusal = invoke(call, *next, call.reroute->payload.view()))
    refuse(call, *refusal);
}

// Returns null if the call has ended already, which is a normal race.
Expected<Dealer::Call*> Dealer::call_for_invocation(Session& callee, RequestId invocation) {
  const SessionCalls& own = calls_by_session_[callee.id];
  if (const auto found = own.invocations.find(invocation); found != own.invocations.end()) {
    return found->second;
  }
  if (invocation != RequestId{} && invocation <= own.last_invocation) {
    return static_cast<Call*>(nullptr);
  }
  return Failure{fmt::format("there never was an invocation {} to answer", number(invocation))};
}

// A remote callee always gets INTERRUPT, so that its node can drop the invocation.
void Dealer::interrupt(const Call& call, std::string_view mode) {
  const bool can_stop = mode != "skip" && call.callee->features.call_canceling;
  if (mode != "kill") slots_.abandon(call.callee->id, call.invocation, can_stop);
  if (!can_stop && !call.callee->remote) return;
  message_sender_.send(*call.callee, wamp::Interrupt{call.invocation, {{"mode", mode}}});
}

void Dealer::refuse(Call& call, const WampError& refusal) {
  message_sender_.refuse(*call.caller, wamp::Call::kType, call.request, refusal);
  end(call);
}

void Dealer::end(Call& call) {
  if (call.callee != nullptr) calls_by_session_[call.callee->id].invocations.erase(call.invocation);
  SessionCalls& own = calls_by_session_[call.caller->id];
  if (call.reroute) own.reroute_bytes -= call.reroute->bytes;
  if (call.more_parts) discard_further_parts(*call.caller, call.request);
  budget_.release(*call.caller, call.charged);
  own.calls.erase(RequestId{call.request});
}

}  // namespace spillway::realm
