#include "realm/route_ids.hpp"

#include <string>

#include "policy/auth/crypto.hpp"

namespace spillway::realm {

std::uint64_t id_from_name(wamp::Match match, std::string_view pattern) {
  const std::string name = std::string(wamp::name_of(match)) + " " + std::string(pattern);
  return policy::auth::fingerprint(name) % kMaxId + 1;
}

}  // namespace spillway::realm
