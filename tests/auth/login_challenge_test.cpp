#include "auth/login_challenge.hpp"

#include <doctest/doctest.h>

namespace spillway::auth {
namespace {

TEST_CASE("the secret that stands in for an unknown user's proves nothing") {
  const std::string stand_in = "nobody's secret";
  const LoginChallenge challenge({Method::ticket, "ada"}, SessionId{1}, std::nullopt, "", {});
  CHECK(challenge.check(UserRecord{"ada", "user", stand_in}, stand_in).has_value());
  CHECK_FALSE(challenge.check(std::nullopt, stand_in).has_value());
}

}  // namespace
}  // namespace spillway::auth
