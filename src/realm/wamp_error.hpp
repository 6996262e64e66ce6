// The error that the router returns to a client in ERROR or ABORT, and the URIs of errors and close
// reasons.
#pragma once

#include <string>
#include <string_view>

namespace spillway::realm {

struct WampError {
  std::string_view uri;  // not owned: usually one of the constants below
  std::string message;
};

namespace error {
inline constexpr std::string_view kAuthenticationDenied = "wamp.error.authentication_denied";
inline constexpr std::string_view kAuthenticationFailed = "wamp.error.authentication_failed";
inline constexpr std::string_view kAuthorizationFailed = "wamp.error.authorization_failed";
inline constexpr std::string_view kCanceled = "wamp.error.canceled";
inline constexpr std::string_view kInvalidArgument = "wamp.error.invalid_argument";
inline constexpr std::string_view kInvalidUri = "wamp.error.invalid_uri";
inline constexpr std::string_view kNoAvailableCallee = "wamp.error.no_available_callee";
inline constexpr std::string_view kNoMatchingAuthMethod = "wamp.error.no_matching_auth_method";
inline constexpr std::string_view kNoSuchProcedure = "wamp.error.no_such_procedure";
inline constexpr std::string_view kNoSuchRealm = "wamp.error.no_such_realm";
inline constexpr std::string_view kNoSuchRegistration = "wamp.error.no_such_registration";
inline constexpr std::string_view kNoSuchRole = "wamp.error.no_such_role";
inline constexpr std::string_view kNoSuchSession = "wamp.error.no_such_session";
inline constexpr std::string_view kNoSuchSubscription = "wamp.error.no_such_subscription";
inline constexpr std::string_view kNotAuthorized = "wamp.error.not_authorized";
inline constexpr std::string_view kPayloadSizeExceeded = "wamp.error.payload_size_exceeded";
inline constexpr std::string_view kProcedureExists = "wamp.error.procedure_already_exists";
inline constexpr std::string_view kProtocolViolation = "wamp.error.protocol_violation";
inline constexpr std::string_view kUnavailable = "wamp.error.unavailable";
inline constexpr std::string_view kClusterUnavailable = "spillway.error.cluster_unavailable";
inline constexpr std::string_view kLimitExceeded = "spillway.error.limit_exceeded";
inline constexpr std::string_view kNotSubscribed = "spillway.error.not_subscribed";
inline constexpr std::string_view kTooManyFailures = "spillway.error.too_many_failures";
inline constexpr std::string_view kUnrepresentable = "spillway.error.unrepresentable";
}  // namespace error

namespace reason {
inline constexpr std::string_view kCloseRealm = "wamp.close.close_realm";
inline constexpr std::string_view kGoodbyeAndOut = "wamp.close.goodbye_and_out";
inline constexpr std::string_view kKilled = "wamp.close.killed";
inline constexpr std::string_view kSystemShutdown = "wamp.close.system_shutdown";
inline constexpr std::string_view kSlowClient = "spillway.close.slow_client";
inline constexpr std::string_view kReplaced = "spillway.close.replaced";
inline constexpr std::string_view kTokenExpired = "spillway.close.token_expired";
}  // namespace reason

}  // namespace spillway::realm
