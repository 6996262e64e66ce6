#include "realm/dealer.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

constexpr std::string_view kFeatureNotSupported = "wamp.error.feature_not_supported";
constexpr std::string_view kCallTimedOut = "wamp.error.timeout";

// Of one caller's pending calls. Past it, a further call cannot be rerouted.
constexpr std::size_t kMostRerouteBytes = std::size_t{64} << 20;
constexpr std::chrono::duration<double, std::milli> kLongestTimeout = std::chrono::days(3650);

}  // namespace

std::optional<Failure> Dealer::call(Session& caller, const wamp::Call& request,
                                    bool must_disclose) {
  if (uses_passthru(request.options) && !caller.features.caller_passthru) {
    return Failure{passthru_not_announced("CALL")};
  }
  const auto [entry, is_new] =
      parties_[caller.id].calls.try_emplace(request.request, Call{&caller, request.request});
  if (!is_new) {
    return Failure{fmt::format("CALL reuses the id {} of a pending call", number(request.request))};
  }
  ++courier_.counters().calls;
  Call& call = entry->second;
  call.more_parts = wamp::is_set(request.options, "progress");
  if (const auto refusal = start(call, request, must_disclose)) refuse(call, *refusal);
  return std::nullopt;
}

bool Dealer::continue_call(Session& caller, const wamp::Call& request) {
  Party& party = parties_[caller.id];
  const bool more_parts = wamp::is_set(request.options, "progress");
  if (party.ended_early.contains(request.request)) {
    if (!more_parts) party.ended_early.erase(request.request);
    return true;
  }
  const auto found = party.calls.find(request.request);
  if (found == party.calls.end() || !found->second.more_parts) return false;

  Call& call = found->second;
  call.more_parts = more_parts;
  Value details = call.details;
  if (more_parts) details["progress"] = true;
  if (const auto refusal =
          courier_.send(*call.callee, wamp::Invocation{call.invocation, call.registration,
                                                       std::move(details), request.payload})) {
    interrupt(call, "killnowait");
    refuse(call, *refusal);
  }
  return true;
}

void Dealer::cancel(Session& caller, const wamp::Cancel& request) {
  auto& calls = parties_[caller.id].calls;
  const auto found = calls.find(request.request);
  if (found == calls.end()) return;
  Call& call = found->second;

  const Value* mode = wamp::find(request.options, "mode");
  const auto mode_is = [&](const char* name) { return mode != nullptr && *mode == name; };
  if (mode_is("kill") && call.callee->features.call_canceling) {
    // A canceled call must not start again elsewhere.
    if (call.reroute) parties_[caller.id].reroute_bytes -= call.reroute->bytes;
    call.reroute.reset();
    return interrupt(call, "kill");
  }
  if (!mode_is("skip")) {
    interrupt(call, "killnowait");
  } else if (call.callee->remote) {
    interrupt(call, "skip");
  }
  refuse(call, {error::kCanceled, "the caller canceled the call"});
}

std::optional<Failure> Dealer::yield(Session& callee, const wamp::Yield& answer) {
  Value details;
  const bool passthru = forward_passthru(answer.options, details);
  if (passthru && !callee.features.callee_passthru) return Failure{passthru_not_announced("YIELD")};
  const auto found = answered_call(callee, answer.request);
  if (!found) return found.error();
  if (*found == nullptr) return std::nullopt;
  Call& call = **found;

  const bool is_progress = wamp::is_set(answer.options, "progress");
  if (is_progress && !call.wants_progress) return std::nullopt;
  if (is_progress) details["progress"] = true;
  const auto refusal =
      passthru && !call.caller->features.caller_passthru
          ? Refusal{kFeatureNotSupported, "the result uses payload passthru mode"}
          : courier_.send(*call.caller,
                          wamp::Result{call.request, std::move(details), answer.payload});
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

std::optional<Failure> Dealer::fail(Session& callee, const wamp::Error& answer) {
  const auto found = answered_call(callee, answer.request);
  if (!found) return found.error();
  if (*found == nullptr) return std::nullopt;
  Call& call = **found;

  Value details;
  forward_passthru(answer.details, details);
  if (answer.error == error::kUnavailable) {
    reroute(call);
  } else if (const auto refusal = courier_.send(
                 *call.caller, wamp::Error{wamp::Call::kType, call.request, std::move(details),
                                           answer.error, answer.payload})) {
    refuse(call, *refusal);
  } else {
    end(call);
  }
  return std::nullopt;
}

void Dealer::remove(Session& session) {
  registry_.remove(session);
  const auto found = parties_.find(session.id);
  if (found == parties_.end()) return;
  Party& party = found->second;
  while (!party.calls.empty()) {
    interrupt(party.calls.begin()->second, "killnowait");
    end(party.calls.begin()->second);
  }
  fail_invocations(session, {error::kCanceled, "the callee left before it answered"});
  parties_.erase(session.id);
}

RequestId Dealer::reserve_invocation(const Session& callee) {
  Party& party = parties_[callee.id];
  return party.last_invocation = next_id(party.last_invocation);
}

bool Dealer::awaits_answer_from(const Session& callee) const {
  const auto found = parties_.find(callee.id);
  return found != parties_.end() && !found->second.invocations.empty();
}

void Dealer::fail_invocations(const Session& callee, const Refusal& refusal) {
  while (awaits_answer_from(callee)) {
    Call& call = *parties_.at(callee.id).invocations.begin()->second;
    interrupt(call, "killnowait");
    refuse(call, refusal);
  }
}

std::optional<Refusal> Dealer::start(Call& call, const wamp::Call& request, bool must_disclose) {
  const Value& options = request.options;
  if (auto refusal = check_flags(options, {"receive_progress", "disclose_me", "progress"})) {
    return refusal;
  }
  if (const Value* timeout = wamp::find(options, "timeout")) {
    if (!timeout->is_number() || !(timeout->get<double>() >= 0)) {
      return Refusal{error::kInvalidArgument, "timeout must be a number, and not below zero"};
    }
    call.timeout = std::chrono::ceil<Duration>(
        std::min(timeout->get<double>() * settings_.call_timeout_unit, kLongestTimeout));
    call.details["timeout"] = *timeout;
  }
  const Registration* registration = registry_.best_match(request.procedure);
  if (registration == nullptr) {
    return Refusal{error::kNoSuchProcedure, "nobody has registered " + quote(request.procedure)};
  }
  Party& party = parties_[call.caller->id];
  // This call is among them already.
  if (party.calls.size() > limits_.max_pending_calls) {
    return Refusal{error::kLimitExceeded,
                   fmt::format("a session may have {} pending calls (max_pending_calls)",
                               limits_.max_pending_calls)};
  }

  call.registration = registration->id;
  call.wants_progress = wamp::is_set(options, "receive_progress");
  call.passthru = forward_passthru(options, call.details);
  if (registration->match != wamp::Match::exact) call.details["procedure"] = request.procedure;
  if (must_disclose || wamp::is_set(options, "disclose_me")) {
    disclose(*call.caller, "caller", call.details);
  }
  const std::size_t bytes = request.payload.args.size() + request.payload.kwargs.size();
  if (registration->callees.size() > 1 && !call.more_parts &&
      party.reroute_bytes + bytes <= kMostRerouteBytes) {
    party.reroute_bytes += bytes;
    call.reroute = std::make_unique<Reroute>(
        Reroute{std::string(request.procedure), wamp::OwnedPayload(request.payload), bytes});
  }
  const Callee* callee = registry_.choose(registration->id, request.procedure, {});
  if (callee == nullptr) {
    return Refusal{error::kClusterUnavailable, "every callee of " + quote(request.procedure) +
                                                   " is on a node that is out of reach"};
  }
  return invoke(call, *callee, request.payload);
}

std::optional<Refusal> Dealer::invoke(Call& call, const Callee& callee,
                                      const wamp::Payload& payload) {
  const ClientFeatures& features = callee.session->features;
  if (call.more_parts && !(features.progressive_invocations && features.call_canceling)) {
    return Refusal{kFeatureNotSupported, "the callee does not take progressive invocations"};
  }
  if (call.passthru && !features.callee_passthru) {
    return Refusal{kFeatureNotSupported, "the callee does not support payload passthru mode"};
  }
  Value details = call.details;
  if (details.is_object() && !callee.forward_timeout) details.erase("timeout");
  if (callee.disclose_caller) disclose(*call.caller, "caller", details);
  if (call.wants_progress && features.progressive_results) details["receive_progress"] = true;
  if (call.more_parts) {
    // Its further parts go to this callee, on the terms of the first.
    call.details = details;
    details["progress"] = true;
  }

  Party& party = parties_[callee.session->id];
  const RequestId invocation = next_id(party.last_invocation);
  if (auto refusal = courier_.send(
          *callee.session,
          wamp::Invocation{invocation, call.registration, std::move(details), payload})) {
    return refusal;
  }
  call.callee = callee.session;
  call.invocation = party.last_invocation = invocation;
  party.invocations[invocation] = &call;

  if (call.timeout > Duration{} && !callee.forward_timeout && !call.timer) {
    call.timer = std::make_unique<Timer>(timers_, [this, &call] {
      interrupt(call, "killnowait");
      refuse(call, {kCallTimedOut, "the callee did not answer within the call's timeout"});
    });
    call.timer->start(call.timeout);
  }
  return std::nullopt;
}

void Dealer::reroute(Call& call) {
  const Callee* next = nullptr;
  if (call.reroute) {
    call.reroute->declined.push_back(call.callee->id);
    next = registry_.choose(call.registration, call.reroute->procedure, call.reroute->declined);
  }
  if (next == nullptr) return refuse(call, {error::kNoAvailableCallee, "no callee is available"});
  parties_[std::exchange(call.callee, nullptr)->id].invocations.erase(call.invocation);
  if (const auto refusal = invoke(call, *next, call.reroute->payload.view()))
    refuse(call, *refusal);
}

// Null for a call that is gone, which is a normal race.
Expected<Dealer::Call*> Dealer::answered_call(Session& callee, RequestId invocation) {
  const Party& party = parties_[callee.id];
  if (const auto found = party.invocations.find(invocation); found != party.invocations.end()) {
    return found->second;
  }
  if (invocation <= party.last_invocation) return static_cast<Call*>(nullptr);
  return Failure{fmt::format("there never was an invocation {} to answer", number(invocation))};
}

// The node of a remote callee always hears of it, so that it can forget the invocation.
void Dealer::interrupt(const Call& call, std::string_view mode) {
  if (!call.callee->features.call_canceling && !call.callee->remote) return;
  courier_.send(*call.callee, wamp::Interrupt{call.invocation, {{"mode", mode}}});
}

void Dealer::refuse(Call& call, const Refusal& refusal) {
  courier_.refuse(*call.caller, wamp::Call::kType, call.request, refusal);
  end(call);
}

void Dealer::end(Call& call) {
  if (call.callee != nullptr) parties_[call.callee->id].invocations.erase(call.invocation);
  Party& party = parties_[call.caller->id];
  if (call.reroute) party.reroute_bytes -= call.reroute->bytes;
  if (call.more_parts) party.ended_early.insert(call.request);
  if (party.ended_early.size() > limits_.max_pending_calls) {
    party.ended_early.erase(party.ended_early.begin());
  }
  party.calls.erase(RequestId{call.request});
}

}  // namespace spillway::realm
