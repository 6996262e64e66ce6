#include "realm/dealer.hpp"

#include "policy/log.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {

void Dealer::enrol(Session& callee, const wamp::Register& request, wamp::Match match) {
  const auto refuse = [&](std::string_view uri, std::string message) {
    courier_.refuse(callee, wamp::Register::kType, request.request, {uri, std::move(message)});
  };
  Party& party = parties_[callee.id];
  if (match != wamp::Match::exact) {
    return refuse(error::kInvalidArgument, "a registration's match must be exact");
  }
  if (index_.find(match, request.procedure) != nullptr) {
    return refuse(error::kProcedureExists, quote(request.procedure) + " is already registered");
  }
  if (party.registrations.size() >= limits_.max_registrations) {
    return refuse(error::kLimitExceeded,
                  fmt::format("a session may have {} registrations (max_registrations)",
                              limits_.max_registrations));
  }
  last_id_ = next_id(last_id_);
  party.registrations[last_id_] =
      &index_.insert(match, request.procedure, {last_id_, std::string(request.procedure), &callee});
  courier_.send(callee, wamp::Registered{request.request, last_id_});
}

void Dealer::withdraw(Session& callee, const wamp::Unregister& request) {
  const auto registration = parties_[callee.id].registrations.extract(request.registration);
  if (registration.empty()) {
    return courier_.refuse(
        callee, wamp::Unregister::kType, request.request,
        {error::kNoSuchRegistration,
         fmt::format("this session has no registration {}", number(request.registration))});
  }
  index_.erase(wamp::Match::exact, registration.mapped()->procedure);
  courier_.send(callee, wamp::Unregistered{request.request, {}});
}

std::optional<Failure> Dealer::call(Session& caller, const wamp::Call& request) {
  const auto refuse = [&](const Refusal& refusal) {
    courier_.refuse(caller, wamp::Call::kType, request.request, refusal);
    return std::nullopt;
  };
  Party& calling = parties_[caller.id];
  if (calling.calls.contains(request.request)) {
    return Failure{fmt::format("CALL reuses the id {} of a pending call", number(request.request))};
  }
  const Registration* registration = index_.find(wamp::Match::exact, request.procedure);
  if (registration == nullptr) {
    return refuse({error::kNoSuchProcedure, "nobody has registered " + quote(request.procedure)});
  }
  if (calling.calls.size() >= limits_.max_pending_calls) {
    return refuse({error::kLimitExceeded,
                   fmt::format("a session may have {} pending calls (max_pending_calls)",
                               limits_.max_pending_calls)});
  }

  Session& callee = *registration->callee;
  Party& called = parties_[callee.id];
  const RequestId invocation = next_id(called.last_invocation);
  if (const auto refusal = courier_.send(
          callee, wamp::Invocation{invocation, registration->id, {}, request.payload})) {
    return refuse(*refusal);
  }
  called.last_invocation = invocation;
  called.invocations[invocation] = {&caller, request.request};
  calling.calls[request.request] = {&callee, invocation};
  return std::nullopt;
}

void Dealer::cancel(Session& caller, const wamp::Cancel& request) {
  auto& calls = parties_[caller.id].calls;
  const auto found = calls.find(request.request);
  if (found == calls.end()) return;
  const End callee = found->second;

  const Value* mode = wamp::find(request.options, "mode");
  const auto mode_is = [&](const char* name) { return mode != nullptr && *mode == name; };
  if (mode_is("kill") && callee.session->features.call_canceling) return interrupt(callee, "kill");
  if (!mode_is("skip")) interrupt(callee, "killnowait");
  calls.erase(found);
  parties_[callee.session->id].invocations.erase(callee.request);
  courier_.refuse(caller, wamp::Call::kType, request.request,
                  {error::kCanceled, "the caller canceled the call"});
}

std::optional<Failure> Dealer::yield(Session& callee, const wamp::Yield& answer) {
  return finish(callee, answer.request, [&](RequestId call) {
    return wamp::Result{call, {}, answer.payload};
  });
}

std::optional<Failure> Dealer::fail(Session& callee, const wamp::Error& answer) {
  return finish(callee, answer.request, [&](RequestId call) {
    return wamp::Error{wamp::Call::kType, call, {}, answer.error, answer.payload};
  });
}

void Dealer::remove(Session& session) {
  const auto node = parties_.extract(session.id);
  if (node.empty()) return;
  const Party& party = node.mapped();
  for (const auto& [id, registration] : party.registrations) {
    index_.erase(wamp::Match::exact, registration->procedure);
  }
  for (const auto& [id, callee] : party.calls) {
    if (callee.session == &session) continue;
    parties_[callee.session->id].invocations.erase(callee.request);
    interrupt(callee, "killnowait");
  }
  for (const auto& [id, caller] : party.invocations) {
    if (caller.session == &session) continue;
    parties_[caller.session->id].calls.erase(caller.request);
    courier_.refuse(*caller.session, wamp::Call::kType, caller.request,
                    {error::kCanceled, "the callee left before it answered"});
  }
}

template <class MakeReply>
std::optional<Failure> Dealer::finish(Session& callee, RequestId invocation, MakeReply make_reply) {
  Party& party = parties_[callee.id];
  const auto pending = party.invocations.extract(invocation);
  if (pending.empty()) {
    // An answer to a call that is gone is a normal race.
    if (invocation <= party.last_invocation) return std::nullopt;
    return Failure{fmt::format("there never was an invocation {} to answer", number(invocation))};
  }
  const End& caller = pending.mapped();
  parties_[caller.session->id].calls.erase(caller.request);
  if (const auto refusal = courier_.send(*caller.session, make_reply(caller.request))) {
    courier_.refuse(*caller.session, wamp::Call::kType, caller.request, *refusal);
  }
  return std::nullopt;
}

void Dealer::interrupt(const End& callee, std::string_view mode) {
  if (!callee.session->features.call_canceling) return;
  courier_.send(*callee.session, wamp::Interrupt{callee.request, {{"mode", mode}}});
}

}  // namespace spillway::realm
