#include "bridge/request_body.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::bridge {
namespace {

using wamp::ParseError;

constexpr std::string_view kJsonBlanks = " \t\r\n";

// `key` is as it stands in the body, with its quotes.
bool is_named(std::string_view key, std::string_view name) {
  if (key.find('\\') == std::string_view::npos) return key.substr(1, key.size() - 2) == name;
  return wamp::key_text(Serializer::json, key) == name;
}

// Crossbar takes whatever Python finds false for no value.
bool is_nothing(std::string_view value) {
  if (value.starts_with('[') || value.starts_with('{')) {
    return value.find_first_not_of(kJsonBlanks, 1) == value.size() - 1;
  }
  return value == "null" || value == "false" || value == "0" || value == R"("")";
}

Expected<Operation> read_operation(Route route, std::string_view object) {
  if (!object.starts_with('{')) return Failure{"it must be a JSON object"};
  const std::string_view uri_key = route == Route::publish ? "topic" : "procedure";
  Operation operation;
  wamp::for_each_json_item(object, [&operation, &uri_key](auto key, std::string_view value) {
    const std::string_view given = is_nothing(value) ? "" : value;
    if (is_named(key, uri_key)) operation.uri = value;
    if (is_named(key, "args")) operation.args = given;
    if (is_named(key, "kwargs")) operation.kwargs = given;
    if (is_named(key, "options")) operation.options = given;
    return true;
  });
  if (operation.uri.empty()) return Failure{fmt::format("`{}` is missing", uri_key)};
  if (operation.uri.front() != '"') return Failure{fmt::format("`{}` must be a string", uri_key)};
  const auto is = [](std::string_view value, char first) {
    return value.empty() || value.front() == first;
  };
  if (!is(operation.args, '[')) return Failure{"`args` must be a list"};
  if (!is(operation.kwargs, '{')) return Failure{"`kwargs` must be an object"};
  if (!is(operation.options, '{')) return Failure{"`options` must be an object"};
  return operation;
}

Failure describe_fault(ParseError fault, std::size_t max_nesting) {
  switch (fault) {
    case ParseError::too_deep:
      return {fmt::format("the body passes the nesting limit of {}: see max_nesting", max_nesting)};
    case ParseError::bad_text:
      return {"the body holds text that is not valid UTF-8, or a bad escape"};
    case ParseError::bad_number:
      return {"the body holds a number too large for a 64-bit float"};
    default:
      return {"the body is not valid JSON"};
  }
}

Expected<RequestBody> read_list(std::string_view list) {
  RequestBody body{.is_list = true};
  std::string objection;
  wamp::for_each_json_item(list, [&](std::string_view /*key*/, std::string_view item) {
    const Expected<Operation> operation = read_operation(Route::publish, item);
    if (body.operations.size() == kMaxPublicationsPerRequest) {
      objection = fmt::format("a list may have {} publications", kMaxPublicationsPerRequest);
    } else if (!operation) {
      objection = fmt::format("in item {} of the list, counted from 0, {}", body.operations.size(),
                              operation.error().message);
    } else {
      body.operations.push_back(*operation);
    }
    return objection.empty();
  });
  if (!objection.empty()) return Failure{std::move(objection)};
  return body;
}

// One response holds one answer, and so the bridge decides these.
bool is_reserved_option(std::string_view key) {
  return std::ranges::any_of(
      std::array{"acknowledge", "idempotency_key", "progress", "receive_progress"},
      [key](std::string_view name) { return is_named(key, name); });
}

}  // namespace

Expected<RequestBody> parse_body(Route route, std::string_view bracketed, std::size_t max_nesting) {
  const bool is_list = bracketed[bracketed.find_first_not_of(kJsonBlanks, 1)] == '[';
  wamp::Envelope envelope{.max_nesting = max_nesting + (is_list ? 2 : 1)};
  const ParseError fault = wamp::split(Serializer::json, bracketed, envelope);
  if (fault != ParseError::none && fault != ParseError::needs_rewrite) {
    return describe_fault(fault, max_nesting);
  }
  if (envelope.size == 0) return Failure{"the body is empty"};
  if (envelope.size > 1) return describe_fault(ParseError::malformed, max_nesting);

  const std::string_view value = envelope.elements[0].bytes;
  if (is_list && route == Route::publish) return read_list(value);
  if (!value.starts_with('{')) return Failure{"the body must be a JSON object"};
  const Expected<Operation> operation = read_operation(route, value);
  if (!operation) return Failure{"in the body, " + operation.error().message};
  return RequestBody{.operations = {*operation}};
}

std::string message_for(Route route, const Operation& operation, RequestId request,
                        std::string_view key) {
  constexpr std::size_t kEnvelopeSize = 96;
  const auto [uri, args, kwargs, options] = operation;
  std::string message;
  message.reserve(kEnvelopeSize + uri.size() + args.size() + kwargs.size() + options.size() +
                  key.size());
  message.append(route == Route::publish ? "[16," : "[48,");
  message.append(std::to_string(number(request))).append(",{");
  if (route == Route::publish) {
    message.append(R"("acknowledge":true)");
    if (!key.empty()) message.append(R"(,"idempotency_key":")").append(key).append("\"");
  }
  wamp::for_each_item(Serializer::json, options, [&message](auto name, std::string_view value) {
    if (is_reserved_option(name)) return true;
    message.append(message.ends_with('{') ? "" : ",").append(name).append(":").append(value);
    return true;
  });
  message.append("},").append(uri);
  if (!args.empty() || !kwargs.empty()) message.append(",").append(args.empty() ? "[]" : args);
  if (!kwargs.empty()) message.append(",").append(kwargs);
  message += ']';
  return message;
}

double timeout_of(const Operation& operation) {
  double timeout = 0;
  wamp::for_each_item(Serializer::json, operation.options, [&](auto name, std::string_view value) {
    if (is_named(name, "timeout")) timeout = parse_number<double>(value).value_or(0);
    return true;
  });
  return timeout > 0 ? timeout : 0;
}

}  // namespace spillway::bridge
