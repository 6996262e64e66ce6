// Checks a WebSocket's Origin header. A browser lets any page try to connect, and names the page's
// site in that header. These are values, which any thread may use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"

namespace spillway::transports {

// Checks "*", "null" or SCHEME://HOST[:PORT], where the host may start with "*." and the port may
// be "*". Returns it as a browser would write it.
Expected<std::string> parse_origin_pattern(std::string_view text);

struct OriginRule {
  // `host` is the request's Host header.
  bool allows(std::string_view origin, std::string_view host) const;

  // Without patterns, pages from this machine are allowed, and so are pages from the router's own
  // host if `trusts_own_host` is set.
  const std::vector<std::string>* patterns = nullptr;
  // False for plain connections over loopback, because any site can point its own name at
  // 127.0.0.1.
  bool trusts_own_host = false;
};

}  // namespace spillway::transports
