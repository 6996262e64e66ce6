#include "realm/procedure_table.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "realm/realm.hpp"
#include "wamp/codec/payload_rewrite.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/codec/value_count.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

// Bounds memory use: in the decoded tree, a value that took one byte on the wire can take eighty.
constexpr std::size_t kMaxArgumentValues = 1'000'000;

// Describes the expected type, if the value does not have it.
std::optional<std::string_view> mismatch(Parameter::Type type, const Value& value) {
  const auto unless = [](bool fits, std::string_view expected) {
    return fits ? std::nullopt : std::optional(expected);
  };
  switch (type) {
    case Parameter::Type::count:
      return unless(wamp::as_uint(value).has_value(), "a whole number from 0 to 2^53");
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
    case Parameter::Type::dictionary:
      return unless(wamp::is_dictionary(value), "a dictionary");
    case Parameter::Type::args:
    case Parameter::Type::kwargs:
    case Parameter::Type::any:
      break;
  }
  return std::nullopt;
}

std::optional<Failure> check_range(const Parameter& parameter, const Value& value) {
  const auto& [name, type, required, min, max] = parameter;
  const bool is_text = type == Parameter::Type::text;
  if (!is_text && type != Parameter::Type::count) return std::nullopt;
  const auto size =
      is_text ? value.get_ref<const std::string&>().size() : value.get<std::uint64_t>();
  if (size >= min && size <= max) return std::nullopt;
  return Failure{is_text ? fmt::format("{} must have from {} to {} bytes", name, min, max)
                         : fmt::format("{} must be from {} to {}", name, min, max)};
}

// Also accepts Crossbar's names for the meta API's id arguments, which end in _id.
void rename_ids(const Procedure& procedure, Value& kwargs) {
  if (kwargs.empty() || !procedure.uri.starts_with("wamp.")) return;
  for (const Parameter& parameter : procedure.parameters) {
    const std::string name(parameter.name);
    if (name != "session" && name != "subscription" && name != "registration") continue;
    if (!kwargs.contains(name + "_id") || kwargs.contains(name)) continue;
    Value id = std::move(kwargs[name + "_id"]);
    kwargs.erase(name + "_id");
    kwargs[name] = std::move(id);
  }
}

bool is_for_event(const Parameter& parameter) {
  return parameter.type == Parameter::Type::args || parameter.type == Parameter::Type::kwargs;
}

// An event's arguments are left encoded in `event`, because decoding would lose their types. The
// result has `true` as a placeholder for them.
std::optional<wamp::Arguments> read_arguments(const std::vector<Parameter>& parameters,
                                              const wamp::Payload& payload, wamp::Payload& event) {
  if (std::ranges::none_of(parameters, is_for_event)) return wamp::to_arguments(payload);
  const auto read = [&](auto parameter, std::string_view bytes, Value& value) {
    if (parameter == parameters.end() || !is_for_event(*parameter)) {
      return wamp::decode_into(value, payload.serializer, bytes);
    }
    if (wamp::is_null(payload.serializer, bytes)) return true;
    (parameter->type == Parameter::Type::args ? event.args : event.kwargs) = bytes;
    value = true;
    return true;
  };
  wamp::Arguments given;
  const auto by_position = [&](std::string_view /*key*/, std::string_view bytes) {
    const auto place = static_cast<std::ptrdiff_t>(std::min(given.args.size(), parameters.size()));
    return read(parameters.begin() + place, bytes, given.args.emplace_back());
  };
  const auto by_name = [&](std::string_view key, std::string_view bytes) {
    const auto name = wamp::key_text(payload.serializer, key);
    return name &&
           read(std::ranges::find(parameters, *name, &Parameter::name), bytes, given.kwargs[*name]);
  };
  if (!wamp::for_each_item(payload.serializer, payload.args, by_position) ||
      !wamp::for_each_item(payload.serializer, payload.kwargs, by_name)) {
    return std::nullopt;
  }
  return given;
}

Expected<Value> bind(const Procedure& procedure, const wamp::Payload& payload,
                     wamp::OwnedPayload& event) {
  wamp::Payload encoded{payload.serializer};
  auto given = read_arguments(procedure.parameters, payload, encoded);
  if (!given) return Failure{fmt::format("an argument holds {}", wamp::kWhatNoValueHolds)};
  if (!encoded.args.empty() || !encoded.kwargs.empty()) {
    auto checked = wamp::payload_of(encoded.serializer, encoded.args, encoded.kwargs);
    if (!checked) return checked.error();
    event = std::move(*checked);
  }
  const auto& parameters = procedure.parameters;
  if (given->args.size() > parameters.size() && !procedure.variadic) {
    return Failure{fmt::format("{} takes at most {} arguments, not {}", procedure.uri,
                               parameters.size(), given->args.size())};
  }

  rename_ids(procedure, given->kwargs);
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
    if (parameter.type == Parameter::Type::count) value = *wamp::as_uint(value);
    if (auto failure = check_range(parameter, value)) return std::move(*failure);
    if (parameter.type == Parameter::Type::dictionary && value.empty()) value = Value::object();
    if (!is_for_event(parameter)) bound[name] = std::move(value);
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
  caller->response_bytes += payload.args.size();
  if (const auto refusal =
          realm_->message_sender().send(*caller, wamp::Result{request_, {}, payload})) {
    refuse(*refusal);
  }
}

void Reply::refuse(const WampError& refusal, const Value& kwargs) const {
  if (Session* caller = realm_->find(caller_)) {
    realm_->message_sender().refuse(*caller, wamp::Call::kType, request_, refusal, kwargs);
  }
}

std::optional<Allow> ProcedureCall::permits(Action action, std::string_view uri,
                                            wamp::Match match) const {
  Value options;
  if (match != wamp::Match::exact) options["match"] = wamp::name_of(match);
  const Decision decision =
      realm.permit(caller, {action, uri, match, options, /*for_procedure=*/true});
  must_wait = std::holds_alternative<Defer>(decision);
  if (const auto* allow = std::get_if<Allow>(&decision)) return *allow;
  if (const auto* refusal = std::get_if<WampError>(&decision)) reply.refuse(*refusal);
  return std::nullopt;
}

void ProcedureTable::add(Procedure procedure) {
  const std::string_view uri = procedure.uri;
  procedures_.emplace(uri, std::move(procedure));
}

bool ProcedureTable::call(Realm& realm, Session& caller, const wamp::Call& request) const {
  const Reply reply(realm, caller.id, request.request);
  bool must_wait = false;
  wamp::OwnedPayload event;
  if (const auto found = procedures_.find(request.procedure); found == procedures_.end()) {
    reply.refuse(
        {error::kNoSuchProcedure, "the router has no procedure " + quote(request.procedure)});
  } else if (wamp::has_more_values_than(request.payload, kMaxArgumentValues)) {
    reply.refuse({error::kLimitExceeded,
                  fmt::format("the arguments of a router's procedure may hold {} values",
                              kMaxArgumentValues)});
  } else if (auto arguments = bind(found->second, request.payload, event); !arguments) {
    reply.refuse({error::kInvalidArgument, arguments.error().message});
  } else {
    found->second.handler(
        {caller, std::move(*arguments), reply, realm, request.payload, event.view(), must_wait});
  }
  return !must_wait;
}

}  // namespace spillway::realm
