#include "transports/proxy/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/log.hpp"
#include "base/text.hpp"

namespace spillway::transports {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kIpv4Bits = 32;
constexpr unsigned kIpv6Bits = 128;

IpAddress first_of_network(IpAddress address, unsigned prefix) {
  for (std::uint8_t& byte : address.bytes) {
    const unsigned kept = std::min(prefix, 8U);
    byte &= static_cast<std::uint8_t>(0xff00U >> kept);
    prefix -= kept;
  }
  return address;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::array<char, sizeof(in6_addr)> raw{};
  if (::inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), raw.data()) != 1) {
    return std::nullopt;
  }
  return from_bytes({raw.data(), is_v6 ? sizeof(in6_addr) : sizeof(in_addr)});
}

IpAddress IpAddress::from_bytes(std::string_view raw) {
  IpAddress address;
  std::ranges::copy(kMappedPrefix, address.bytes.begin());
  std::memcpy(&address.bytes.at(address.bytes.size() - raw.size()), raw.data(), raw.size());
  return address;
}

bool IpAddress::is_v4() const {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin());
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  std::string_view host = text;
  std::optional<std::uint16_t> port = 0;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos &&
      (colon == text.find(':') || text.substr(0, colon).ends_with(']'))) {
    host = text.substr(0, colon);
    port = parse_number<std::uint16_t>(text.substr(colon + 1));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto address = IpAddress::parse(host.substr(0, host.find('%')));
  if (!address || !port) return std::nullopt;
  return Endpoint{*address, *port};
}

std::string Endpoint::text() const {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (address.is_v4()) {
    ::inet_ntop(AF_INET, &address.bytes[kMappedPrefix.size()], host.data(), INET6_ADDRSTRLEN);
    return fmt::format("{}:{}", host.data(), port);
  }
  ::inet_ntop(AF_INET6, address.bytes.data(), host.data(), INET6_ADDRSTRLEN);
  return fmt::format("[{}]:{}", host.data(), port);
}

Expected<IpNetwork> IpNetwork::parse(std::string_view text) {
  const std::string_view host = text.substr(0, text.find('/'));
  const auto address = IpAddress::parse(host);
  const unsigned width = host.find(':') == std::string_view::npos ? kIpv4Bits : kIpv6Bits;
  const auto bits = host == text ? width : parse_number<unsigned>(text.substr(host.size() + 1));
  if (!address || !bits || *bits > width) {
    return Failure{quote(text) + " is not an address or a network: expected one such as " +
                   R"("127.0.0.1", "10.0.0.0/8" or "fd00::/8")"};
  }
  const IpNetwork network{*address, kIpv6Bits - width + *bits};
  // It may be a slip, which would trust far more than was meant.
  if (first_of_network(*address, network.prefix) != *address) {
    return Failure{quote(text) + " has bits set past its prefix: give the network's first address"};
  }
  return network;
}

bool IpNetwork::contains(const IpAddress& address) const {
  return address.is_v4() == first.is_v4() && first_of_network(address, prefix) == first;
}

bool is_in(const IpNetworks& networks, const IpAddress& address) {
  return std::ranges::any_of(networks,
                             [&](const IpNetwork& network) { return network.contains(address); });
}

}  // namespace spillway::transports
