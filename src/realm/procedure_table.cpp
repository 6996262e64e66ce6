#include "realm/procedure_table.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "realm/realm.hpp"
#include "wamp/options.hpp"
#include "wamp/value_count.hpp"

namespace spillway::realm {
namespace {

// Arguments become a tree, in which a value that came as one byte can take eighty.
constexpr std::size_t kMostValues = 1'000'000;

// What the value should have been, if it is not.
std::optional<std::string_view> mismatch(Parameter::Type type, const Value& value) {
  const auto unless = [](bool fits, std::string_view expected) {
    return fits ? std::nullopt : std::optional(expected);
  };
  switch (type) {
    case Parameter::Type::count:
      return unless(wamp::as_count(value).has_value(), "a whole number from 0 to 2^53");
    case Parameter::Type::number:
      return unless(value.is_number(), "a number");
    case Parameter::Type::flag:
      return unless(value.is_boolean(), "true or false");
    case Parameter::Type::text:
      return unless(value.is_string(), "a string");
    case Parameter::Type::texts:
      return unless(value.is_array() &&
                        std::all_of(value.begin(), value.end(), std::mem_fn(&Value::is_string)),
                    "a list of strings");
    case Parameter::Type::list:
      return unless(value.is_array(), "a list");
    case Parameter::Type::dictionary:
      return unless(value.is_object(), "a dictionary");
    case Parameter::Type::any:
      break;
  }
  return std::nullopt;
}

Expected<Value> bind(const Procedure& procedure, const wamp::Payload& payload) {
  auto given = wamp::to_arguments(payload);
  if (!given) return Failure{"the arguments hold a value that has no place in WAMP"};
  const auto& parameters = procedure.parameters;
  if (given->args.size() > parameters.size() && !procedure.variadic) {
    return Failure{fmt::format("{} takes at most {} arguments, not {}", procedure.uri,
                               parameters.size(), given->args.size())};
  }

  Value bound = Value::object();
  for (std::size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    const std::string name(parameter.name);
    Value value = std::move(given->kwargs[name]);
    given->kwargs.erase(name);
    if (position < given->args.size()) {
      if (!value.is_null()) return Failure{name + " is given both by position and by name"};
      value = std::move(given->args[position]);
    }
    if (value.is_null()) {
      if (parameter.required) return Failure{fmt::format("{} needs {}", procedure.uri, name)};
      continue;
    }
    if (const auto expected = mismatch(parameter.type, value)) {
      return Failure{fmt::format("{} must be {}", name, *expected)};
    }
    if (parameter.type == Parameter::Type::count) value = *wamp::as_count(value);
    bound[name] = std::move(value);
  }
  for (std::size_t position = parameters.size(); position < given->args.size(); ++position) {
    bound["rest"].push_back(std::move(given->args[position]));
  }
  if (given->kwargs.empty()) return bound;
  return Failure{
      fmt::format("{} has no argument {}", procedure.uri, quote(given->kwargs.begin().key()))};
}

}  // namespace

void Reply::result(Value value) const {
  Value args = Value::array();
  args.push_back(std::move(value));
  result_with(wamp::OwnedPayload::from(args).value().view());
}

void Reply::result_with(const wamp::Payload& payload) const {
  Session* caller = realm_->find(caller_);
  if (caller == nullptr) return;
  caller->answered_bytes += payload.args.size();
  if (const auto refusal = realm_->courier().send(*caller, wamp::Result{request_, {}, payload})) {
    refuse(*refusal);
  }
}

void Reply::refuse(const Refusal& refusal) const {
  if (Session* caller = realm_->find(caller_)) {
    realm_->courier().refuse(*caller, wamp::Call::kType, request_, refusal);
  }
}

std::optional<Allow> ProcedureCall::permits(Action action, std::string_view uri,
                                            wamp::Match match) const {
  Value options;
  if (match != wamp::Match::exact) options["match"] = wamp::name_of(match);
  const Decision decision =
      realm.permit(caller, {action, uri, match, options, /*for_procedure=*/true});
  must_wait = std::holds_alternative<Later>(decision);
  if (const auto* allow = std::get_if<Allow>(&decision)) return *allow;
  if (const auto* refusal = std::get_if<Refusal>(&decision)) reply.refuse(*refusal);
  return std::nullopt;
}

void ProcedureTable::add(Procedure procedure) {
  const std::string_view uri = procedure.uri;
  procedures_.emplace(uri, std::move(procedure));
}

bool ProcedureTable::call(Realm& realm, Session& caller, const wamp::Call& request) const {
  const Reply reply(realm, caller.id, request.request);
  bool must_wait = false;
  if (const auto found = procedures_.find(request.procedure); found == procedures_.end()) {
    reply.refuse(
        {error::kNoSuchProcedure, "the router has no procedure " + quote(request.procedure)});
  } else if (wamp::has_more_values_than(request.payload, kMostValues)) {
    reply.refuse(
        {error::kLimitExceeded,
         fmt::format("the arguments of a router's procedure may hold {} values", kMostValues)});
  } else if (auto arguments = bind(found->second, request.payload); !arguments) {
    reply.refuse({error::kInvalidArgument, arguments.error().message});
  } else {
    found->second.handler(
        {caller, std::move(*arguments), reply, realm, request.payload, must_wait});
  }
  return !must_wait;
}

}  // namespace spillway::realm
