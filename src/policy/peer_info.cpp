#include "policy/peer_info.hpp"

#include <arpa/inet.h>

#include "base/crypto.hpp"

namespace spillway::policy {

std::string origin_of(std::string_view address) {
  std::string host(address.substr(0, address.rfind(':')));
  if (!host.starts_with('[')) return host;
  host = host.substr(1, host.find_first_of("%]") - 1);
  in6_addr bytes{};
  if (::inet_pton(AF_INET6, host.c_str(), &bytes) != 1) return host;
  const std::string network = crypto::to_hex({reinterpret_cast<const char*>(&bytes), 8});
  // Each of these /64s holds all of IPv4: mapped, or translated as in RFC 6052.
  return IN6_IS_ADDR_V4MAPPED(&bytes) || network == "0064ff9b00000000" ? host : network;
}

}  // namespace spillway::policy
