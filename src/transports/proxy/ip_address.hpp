// IP addresses and networks. These are values, which any thread may use.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"

namespace spillway::transports {

// An IPv4 address is held in its mapped form, so ::ffff:192.0.2.1 and 192.0.2.1 are the same.
struct IpAddress {
  // Without brackets, a port or a zone.
  static std::optional<IpAddress> parse(std::string_view text);
  // From 4 or 16 bytes in network order.
  static IpAddress from_bytes(std::string_view raw);

  bool is_v4() const;
  bool operator==(const IpAddress&) const = default;

  std::array<std::uint8_t, 16> bytes{};
};

struct Endpoint {
  // An address, which may be in brackets, and may have a zone and a port.
  static std::optional<Endpoint> parse(std::string_view text);

  // As in PeerInfo: "192.0.2.1:80" or "[2001:db8::1]:80".
  std::string text() const;
  bool operator==(const Endpoint&) const = default;

  IpAddress address;
  std::uint16_t port = 0;  // zero if it is unknown
};

struct IpNetwork {
  // ADDRESS/PREFIX, or one address.
  static Expected<IpNetwork> parse(std::string_view text);

  // An IPv6 network contains no IPv4 address.
  bool contains(const IpAddress& address) const;

  IpAddress first;
  unsigned prefix = 0;  // of the 128 bits
};

using IpNetworks = std::vector<IpNetwork>;

bool is_in(const IpNetworks& networks, const IpAddress& address);

}  // namespace spillway::transports
