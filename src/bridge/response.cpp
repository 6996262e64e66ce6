#include "bridge/response.hpp"

#include <boost/beast/http/status.hpp>
#include <utility>

#include "realm/wamp_error.hpp"

namespace spillway::bridge {
namespace {

std::string json_string(std::string_view text) {
  return Value(text).dump(-1, ' ', /*ensure_ascii=*/false, Value::error_handler_t::replace);
}

Status status_for_close(bool is_abort, std::string_view reason) {
  using namespace realm::error;
  if (reason == kTooManyFailures || reason == kLimitExceeded) return Status::too_many_requests;
  if (reason == kNoSuchRealm || reason == kInvalidUri) return Status::not_found;
  if (reason == kProtocolViolation || reason == kInvalidArgument) return Status::bad_request;
  if (reason == kUnavailable || reason == kClusterUnavailable ||
      reason == realm::reason::kSystemShutdown || reason == realm::reason::kCloseRealm) {
    return Status::unavailable;
  }
  // An authenticator may refuse a login with a URI of its own.
  const bool is_login = is_abort || reason == kNotAuthorized || reason.ends_with("expired");
  return is_login ? Status::unauthorized : Status::unavailable;
}

}  // namespace

Refusal bad_request(std::string cause) {
  return {Status::bad_request, std::string(realm::error::kInvalidArgument), std::move(cause)};
}

Refusal denied(std::string cause) {
  return {Status::unauthorized, std::string(realm::error::kAuthenticationDenied), std::move(cause)};
}

Refusal refusal_for_close(bool is_abort, std::string_view reason, std::string message) {
  if (message.empty()) message = "the router ended the session before it answered";
  return {status_for_close(is_abort, reason), std::string(reason), std::move(message)};
}

void append_response(std::string& out, Status status, std::string_view body,
                     const ResponseOptions& options) {
  namespace http = boost::beast::http;
  constexpr std::size_t kUsualHeadSize = 192;
  const auto phrase = http::obsolete_reason(static_cast<http::status>(status));
  out.reserve(out.size() + kUsualHeadSize + body.size());
  out.append("HTTP/1.1 ").append(std::to_string(static_cast<unsigned>(status))).append(" ");
  out.append(phrase.data(), phrase.size());
  out.append("\r\nContent-Type: application/json; charset=UTF-8\r\nCache-Control: no-store");
  out.append(options.keep_alive ? "\r\nConnection: keep-alive" : "\r\nConnection: close");
  if (!options.allowed_origin.empty()) {
    out.append("\r\nAccess-Control-Allow-Origin: ").append(options.allowed_origin);
  }
  if (!options.allowed_origin.empty() && options.is_preflight) {
    out.append(
        "\r\nAccess-Control-Allow-Methods: POST, PUT\r\nAccess-Control-Max-Age: 600"
        "\r\nAccess-Control-Allow-Headers: Authorization, Content-Type, Idempotency-Key");
  }
  if (options.is_preflight || status == Status::method_not_allowed) {
    out.append("\r\nAllow: POST, PUT, OPTIONS");
  } else if (status == Status::unauthorized) {
    out.append("\r\nWWW-Authenticate: Bearer realm=\"spillway\"");
    // A browser would ask its user for a password, and then send that with every request.
    if (!options.is_from_page) out.append("\r\nWWW-Authenticate: Basic realm=\"spillway\"");
  } else if (status == Status::too_many_requests || status == Status::unavailable) {
    out.append("\r\nRetry-After: 5");
  }
  out.append("\r\nContent-Length: ").append(std::to_string(body.size())).append("\r\n\r\n");
  out.append(body);
}

// Crossbar leaves out what is empty, and gives a result without any value as one null.
std::string result_body(const wamp::Payload& payload) {
  if (payload.size() == 0) return R"({"args":[null]})";
  std::string body = "{";
  if (!payload.args.empty()) body.append(R"("args":)").append(payload.args);
  if (!payload.args.empty() && !payload.kwargs.empty()) body += ',';
  if (!payload.kwargs.empty()) body.append(R"("kwargs":)").append(payload.kwargs);
  body += '}';
  return body;
}

std::string error_body(std::string_view error, const wamp::Payload& payload) {
  std::string body = R"({"error":)" + json_string(error);
  body.append(R"(,"args":)").append(payload.args.empty() ? "[]" : payload.args);
  body.append(R"(,"kwargs":)").append(payload.kwargs.empty() ? "{}" : payload.kwargs);
  body += '}';
  return body;
}

std::string error_body(const Refusal& refusal) {
  return error_body(refusal.error, {.args = '[' + json_string(refusal.cause) + ']'});
}

}  // namespace spillway::bridge
