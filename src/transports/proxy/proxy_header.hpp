// The two ways in which a proxy names its client: the PROXY protocol, and X-Forwarded-For. The
// functions do no I/O, and any thread may call them.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "transports/proxy/ip_address.hpp"

namespace spillway::transports {

// A header is always accepted or refused within this many bytes.
inline constexpr std::size_t kMaxProxyHeaderSize = std::size_t{16} << 10;

struct ProxyHeader {
  enum class Status : std::uint8_t { incomplete, complete, invalid };

  bool operator==(const ProxyHeader&) const = default;

  Status status = Status::incomplete;
  std::size_t size = 0;
  std::optional<Endpoint> client;  // unset for a health check, or a client that is not on TCP
  std::string_view cause;          // a literal, if it is invalid
};

// Reads version 1 or 2 from the front of all that has been received.
ProxyHeader parse_proxy_header(std::string_view received);

// The last address in the list that is not a trusted proxy's, or else the first. Whatever precedes
// an entry that is no address is ignored, as nobody vouches for it.
std::optional<Endpoint> forwarded_client(std::string_view forwarded_for, const IpNetworks& trusted);

}  // namespace spillway::transports
