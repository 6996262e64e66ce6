#include "auth/failure_limiter.hpp"

#include <doctest/doctest.h>

namespace spillway::auth {
namespace {

TEST_CASE("the addresses of one IPv6 /64 are one origin, and mapped IPv4 addresses are not") {
  const auto origin = [](const char* address) { return client_origin({"websocket", address}); };
  CHECK(origin("[2001:db8:0:1::1]:1") == origin("[2001:db8:0:1:ffff::2]:2"));
  CHECK(origin("[2001:db8:0:1::1]:1") != origin("[2001:db8:0:2::1]:1"));
  CHECK(origin("[::ffff:192.0.2.1]:1") != origin("[::ffff:192.0.2.2]:1"));
  CHECK(origin("[64:ff9b::192.0.2.1]:1") != origin("[64:ff9b::192.0.2.2]:1"));
}

TEST_CASE("an origin that fails under many names is blocked for every name") {
  const Instant now{std::chrono::hours(1)};
  FailureLimiter limiter;
  limiter.set_rate(1, std::chrono::seconds(10));
  for (std::uint32_t name = 0; name < FailureLimiter::kNamesPerOrigin; ++name) {
    CHECK_FALSE(limiter.is_blocked("origin", "fresh", now));
    limiter.count("origin", std::to_string(name), now);
  }
  CHECK(limiter.is_blocked("origin", "fresh", now));
  CHECK_FALSE(limiter.is_blocked("another", "fresh", now));
  CHECK_FALSE(limiter.is_blocked("origin", "fresh", now + std::chrono::seconds(1)));
}

}  // namespace
}  // namespace spillway::auth
