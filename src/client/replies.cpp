#include "client/replies.hpp"

#include <string>
#include <type_traits>
#include <utility>

#include "client/errors.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {
namespace {

template <class T, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

Outcome outcome_of(const wamp::Result& result) {
  auto arguments = wamp::to_arguments(result.payload);
  if (!arguments) return unrepresentable();
  return Response{.result = {std::move(arguments->args), std::move(arguments->kwargs),
                             result.details.is_null() ? Value::object() : result.details}};
}

Outcome outcome_of(const wamp::Error& error) {
  auto arguments = wamp::to_arguments(error.payload).value_or(wamp::Arguments{});
  return Error(std::string(error.error), std::move(arguments.args), std::move(arguments.kwargs));
}

SessionEnd end_from(std::string_view reason, const Value& details) {
  return {.reason = std::string(reason),
          .message = wamp::text_at(details, "message"),
          .dropped = wamp::uint_at(details, "dropped")};
}

}  // namespace

std::optional<RequestId> request_id_of_reply(const wamp::Message& message) {
  return std::visit(
      []<class T>(const T& content) -> std::optional<RequestId> {
        if constexpr (kIsOneOf<T, wamp::Result, wamp::Error, wamp::Published, wamp::Subscribed,
                               wamp::Unsubscribed, wamp::Registered, wamp::Unregistered>) {
          return content.request;
        } else {
          return std::nullopt;
        }
      },
      message);
}

Outcome outcome_of(const wamp::Message& reply, bool keeps_encoding) {
  if (const auto* result = std::get_if<wamp::Result>(&reply)) {
    if (keeps_encoding) return Response{.encoded = wamp::OwnedPayload(result->payload)};
    return outcome_of(*result);
  }
  if (const auto* error = std::get_if<wamp::Error>(&reply)) return outcome_of(*error);
  Response response;
  if (const auto* published = std::get_if<wamp::Published>(&reply)) {
    response.id = number(published->publication);
  } else if (const auto* subscribed = std::get_if<wamp::Subscribed>(&reply)) {
    response.id = number(subscribed->subscription);
  } else if (const auto* registered = std::get_if<wamp::Registered>(&reply)) {
    response.id = number(registered->registration);
  }
  return response;
}

std::optional<SessionEnd> session_end_of(const wamp::Message& message) {
  if (const auto* goodbye = std::get_if<wamp::Goodbye>(&message)) {
    return end_from(goodbye->reason, goodbye->details);
  }
  if (const auto* abort = std::get_if<wamp::Abort>(&message)) {
    return end_from(abort->reason, abort->details);
  }
  return std::nullopt;
}

std::string unexpected(const wamp::Message& message) {
  return "the router sent an unexpected " + std::string(wamp::name_of(wamp::type_of(message)));
}

}  // namespace spillway::client
