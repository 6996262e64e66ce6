#include "realm/rpc/registry.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "realm/forwarded_options.hpp"
#include "realm/rpc/invocation_slots.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::realm {
namespace {

constexpr std::array<std::string_view, 5> kInvokeNames{"single", "first", "last", "roundrobin",
                                                       "random"};

std::optional<Invoke> invoke_of(const Value& options) {
  if (wamp::find(options, "invoke") == nullptr) return Invoke::single;
  return enum_named<Invoke>(kInvokeNames, wamp::text_at(options, "invoke"));
}

bool may_serve(const Callee& callee, const Registration& registration, std::string_view procedure) {
  return registration.match == wamp::Match::exact ||
         callee.session->may(Action::register_, procedure);
}

// Both registrations must match the same procedure.
bool takes_precedence(const Registration& one, const Registration& other) {
  if (one.match != other.match) return one.match < other.match;
  if (one.match == wamp::Match::prefix) return one.procedure.size() > other.procedure.size();
  // At the first difference, one pattern has a literal component and the other a wildcard.
  const auto differs = std::mismatch(one.procedure.begin(), one.procedure.end(),
                                     other.procedure.begin(), other.procedure.end())
                           .first;
  return differs != one.procedure.end() && *differs != '.';
}

}  // namespace

std::string_view name_of(Invoke invoke) {
  return kInvokeNames.at(static_cast<std::size_t>(invoke));
}

Expected<RegisterOptions, WampError> Registry::check(const Session& callee, wamp::Match match,
                                                     std::string_view procedure,
                                                     const Value& options) const {
  if (auto refusal =
          check_flags(options, {"forward_timeout", "disclose_caller", "force_reregister"})) {
    return std::move(*refusal);
  }
  if (auto refusal = check_unsharded(options)) return std::move(*refusal);
  const auto invoke = invoke_of(options);
  if (!invoke) {
    return WampError{error::kInvalidArgument,
                     fmt::format("invoke must be one of {}", fmt::join(kInvokeNames, ", "))};
  }
  RegisterOptions parsed{*invoke, wamp::is_set(options, "forward_timeout"),
                         wamp::is_set(options, "disclose_caller"),
                         wamp::is_set(options, "force_reregister")};
  if (const Value* concurrency = wamp::find(options, "concurrency")) {
    parsed.concurrency = wamp::as_uint(*concurrency).value_or(0);
    if (parsed.concurrency == 0) {
      return WampError{error::kInvalidArgument, "concurrency must be a whole number above zero"};
    }
  }
  if (const Registration* existing = find(match, procedure)) {
    const bool is_own = is_callee(callee, existing->id);
    // A session with rights may not replace its own pattern registration, because an authorizer's
    // grant ends with that registration.
    const bool may_replace_own = match == wamp::Match::exact || !callee.rights;
    if (is_own && parsed.force_reregister && may_replace_own) return parsed;
    if (is_own || !(parsed.force_reregister || parsed.can_share(existing->invoke))) {
      return WampError{error::kProcedureExists,
                       fmt::format("{} is already registered{}, with invoke = {}", quote(procedure),
                                   is_own ? " by this session" : "", name_of(existing->invoke))};
    }
  }
  const auto own = by_session_.find(callee.id);
  if ((own == by_session_.end() ? 0 : own->second.size()) >= limits_.max_registrations) {
    return WampError{error::kLimitExceeded,
                     fmt::format("a session may have {} registrations (max_registrations)",
                                 limits_.max_registrations)};
  }
  if (!budget_.has_room(callee, StateBudget::cost_of(procedure))) return budget_.refusal();
  return parsed;
}

std::optional<WampError> Registry::register_procedure(Session& callee,
                                                      const wamp::Register& request,
                                                      wamp::Match match) {
  const auto options = check(callee, match, request.procedure, request.options);
  if (!options) return options.error();
  while (options->force_reregister) {
    const Registration* existing = find(match, request.procedure);
    if (existing == nullptr) break;
    revoke(*existing->callees.back().session, existing->id, kUnregistered);
  }
  const Registration& registration = add_callee(callee, match, request.procedure, *options);
  message_sender_.send(callee, wamp::Registered{request.request, registration.id});
  for (Observer* observer : observers_) observer->on_register(callee, registration);
  return std::nullopt;
}

void Registry::add_remote(Session& callee, wamp::Match match, std::string_view procedure,
                          const RegisterOptions& register_options) {
  const Registration& registration = add_callee(callee, match, procedure, register_options);
  for (Observer* observer : observers_) observer->on_register(callee, registration);
}

void Registry::remove_remote(Session& callee, wamp::Match match, std::string_view procedure) {
  const Registration* registration = find(match, procedure);
  if (registration != nullptr && by_session_[callee.id].erase(registration->id) > 0) {
    remove_callee(callee, registration->id);
  }
}

void Registry::move_to_end(const Session& callee, wamp::Match match, std::string_view procedure) {
  if (Registration* registration = index_.find(match, procedure)) {
    std::stable_partition(registration->callees.begin(), registration->callees.end(),
                          [&](const Callee& entry) { return entry.session != &callee; });
  }
}

void Registry::unregister_procedure(Session& callee, const wamp::Unregister& request) {
  if (by_session_[callee.id].erase(request.registration) == 0) {
    return message_sender_.refuse(
        callee, wamp::Unregister::kType, request.request,
        {error::kNoSuchRegistration,
         fmt::format("this session has no registration {}", number(request.registration))});
  }
  message_sender_.send(callee, wamp::Unregistered{request.request, {}});
  remove_callee(callee, request.registration);
}

void Registry::revoke(Session& callee, RegistrationId registration, std::string_view reason) {
  if (by_session_[callee.id].erase(registration) == 0) return;
  // Clients that use force_reregister expect this message, as Crossbar sends it.
  if ((settings_.send_revocations || reason == kUnregistered) && !callee.remote &&
      callee.features.registration_revocation) {
    message_sender_.send(
        callee, wamp::Unregistered{{}, {{"registration", registration}, {"reason", reason}}});
  }
  for (Observer* observer : observers_) {
    observer->on_revoke(callee, *by_id_.at(registration), reason);
  }
  remove_callee(callee, registration);
}

void Registry::remove(Session& session) {
  const auto own = by_session_.extract(session.id);
  if (own.empty()) return;
  for (const RegistrationId id : own.mapped()) remove_callee(session, id);
}

const Registration* Registry::best_match(std::string_view procedure) const {
  const Registration* best = nullptr;
  index_.for_each_match(procedure, [&](const Registration& registration) {
    if (best != nullptr && !takes_precedence(registration, *best)) return;
    if (std::any_of(
            registration.callees.begin(), registration.callees.end(),
            [&](const Callee& callee) { return may_serve(callee, registration, procedure); })) {
      best = &registration;
    }
  });
  return best;
}

const Callee* Registry::choose(RegistrationId id, std::string_view procedure,
                               std::span<const SessionId> declined, const InvocationSlots& slots) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return nullptr;
  Registration& registration = *found->second;
  const std::size_t count = registration.callees.size();
  const std::size_t start = registration.invoke == Invoke::roundrobin ? registration.turn
                            : registration.invoke == Invoke::random   ? wamp::random_id_number()
                                                                      : 0;
  const Callee* busy = nullptr;
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t index =
        registration.invoke == Invoke::last ? count - 1 - step : (start + step) % count;
    const Callee& callee = registration.callees[index];
    if (std::find(declined.begin(), declined.end(), callee.session->id) != declined.end() ||
        callee.session->unreachable || !may_serve(callee, registration, procedure)) {
      continue;
    }
    if (registration.balances_load() && !slots.has_room(callee, id)) {
      busy = &callee;
      continue;
    }
    registration.turn = index + 1;
    return &callee;
  }
  return busy;
}

const Callee* Registry::find_callee(const Session& session, RegistrationId id) const {
  if (!is_callee(session, id)) return nullptr;
  const auto& callees = by_id_.at(id)->callees;
  return &*std::find_if(callees.begin(), callees.end(),
                        [&](const Callee& entry) { return entry.session == &session; });
}

std::vector<const Registration*> Registry::registrations_of(const Session& session) const {
  std::vector<const Registration*> registrations;
  if (const auto found = by_session_.find(session.id); found != by_session_.end()) {
    for (const RegistrationId id : found->second) registrations.push_back(by_id_.at(id));
  }
  return registrations;
}

bool Registry::is_callee(const Session& session, RegistrationId id) const {
  const auto found = by_session_.find(session.id);
  return found != by_session_.end() && found->second.contains(id);
}

Registration& Registry::add_callee(Session& callee, wamp::Match match, std::string_view procedure,
                                   const RegisterOptions& register_options) {
  Registration* registration = index_.find(match, procedure);
  if (registration == nullptr) {
    const RegistrationId id = ids_.issue(match, procedure, by_id_);
    registration = &index_.insert(match, procedure,
                                  {id, std::string(procedure), match, register_options.invoke,
                                   std::chrono::system_clock::now()});
    by_id_.emplace_hint(by_id_.end(), id, registration);
  }
  by_session_[callee.id].insert(registration->id);
  registration->callees.push_back({register_options, &callee});
  budget_.charge(callee, StateBudget::cost_of(procedure));
  return *registration;
}

void Registry::remove_callee(Session& callee, RegistrationId id) {
  Registration& registration = *by_id_.at(id);
  auto& callees = registration.callees;
  const auto place = std::find_if(callees.begin(), callees.end(),
                                  [&](const Callee& entry) { return entry.session == &callee; });
  if (static_cast<std::size_t>(place - callees.begin()) < registration.turn) --registration.turn;
  callees.erase(place);
  budget_.release(callee, StateBudget::cost_of(registration.procedure));

  for (Observer* observer : observers_) observer->on_unregister(callee, registration);
  if (!callees.empty()) return;
  by_id_.erase(id);
  index_.erase(registration.match, registration.procedure);
}

}  // namespace spillway::realm
