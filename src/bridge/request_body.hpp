// Turns the body of a POST into WAMP messages in JSON. The arguments are validated, and stay bytes.
// Any thread may call these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::bridge {

enum class Route : std::uint8_t { publish, call };

inline constexpr std::size_t kMaxPublicationsPerRequest = 10'000;

// One publication or call. Each member is a JSON value within the body, or nothing.
struct Operation {
  std::string_view uri;
  std::string_view args;
  std::string_view kwargs;
  std::string_view options;
};

struct RequestBody {
  std::vector<Operation> operations;
  bool is_list = false;
};

// `bracketed` is the body between '[' and ']', which lets the router's own reader validate it.
// `max_nesting` is that of a WAMP message.
Expected<RequestBody> parse_body(Route route, std::string_view bracketed, std::size_t max_nesting);

// A PUBLISH that asks for an acknowledgement, or a CALL. `key` needs no escape in JSON, and is
// empty if the request has no Idempotency-Key.
std::string message_for(Route route, const Operation& operation, RequestId request,
                        std::string_view key);

// The `timeout` of its options, or zero.
double timeout_of(const Operation& operation);

}  // namespace spillway::bridge
