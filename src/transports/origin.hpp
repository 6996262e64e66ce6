// Which web pages may open a WebSocket. A browser lets any page try, and names the page's site in
// the Origin header. These are values, which any thread may use.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wamp/expected.hpp"

namespace spillway::transports {

// Checks "*", "null" or SCHEME://HOST[:PORT], where the host may start with "*." and the port may
// be "*". Returns it as a browser would write it.
Expected<std::string> parse_origin_pattern(std::string_view text);

struct OriginRule {
  // `host` is the request's Host header.
  bool allows(std::string_view origin, std::string_view host) const;

  // Without patterns, pages from this machine pass, and so may those from the router's own host.
  const std::vector<std::string>* patterns = nullptr;
  // Not for plain connections over loopback: any site can point its own name at 127.0.0.1.
  bool trusts_own_host = false;
};

}  // namespace spillway::transports
