// The bridge's HTTP responses, with the bodies that Crossbar's bridge gives. Any thread may call
// these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wamp/messages/payload.hpp"

namespace spillway::bridge {

enum class Status : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  too_large = 413,
  too_many_requests = 429,
  head_too_large = 431,
  unavailable = 503,
  gateway_timeout = 504,
};

// Why a request got no answer from the realm.
struct Refusal {
  Status status;
  std::string error;  // a URI
  std::string cause;
};

Refusal bad_request(std::string cause);
Refusal denied(std::string cause);
// For a session that the router has ended, by ABORT or otherwise, while a request was in progress.
Refusal refusal_for_close(bool is_abort, std::string_view reason, std::string message);

struct ResponseOptions {
  bool keep_alive = false;
  bool is_from_page = false;        // the request has an Origin
  std::string_view allowed_origin;  // a page on another origin that may read the response
  bool is_preflight = false;        // it answers OPTIONS
};

inline constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

void append_response(std::string& out, Status status, std::string_view body,
                     const ResponseOptions& options);

// The payloads are in JSON, and are copied as they are.
std::string result_body(const wamp::Payload& payload);
std::string error_body(std::string_view error, const wamp::Payload& payload);
std::string error_body(const Refusal& refusal);

}  // namespace spillway::bridge
