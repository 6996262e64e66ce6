// Plain HTTP on a WebSocket listener: one GET or HEAD per connection. The functions do no I/O, and
// any thread may call them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace spillway::transports {

struct HttpRequest {
  std::string path;  // as it was sent, without the query
  bool head_only = false;
  std::string query;  // as it was sent, with its "?", or empty
};

enum class HttpStatus : std::uint16_t { ok = 200, moved = 308, not_found = 404, unavailable = 503 };

struct HttpResponse {
  HttpStatus status = HttpStatus::ok;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Call it once, on the listener's thread, now or later. It does nothing if the client has
// disconnected.
using HttpResponder = std::function<void(const HttpResponse&)>;

std::string serialize(const HttpResponse& response, const HttpRequest& request);

}  // namespace spillway::transports
