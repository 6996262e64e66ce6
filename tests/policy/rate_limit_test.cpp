#include "policy/rate_limit.hpp"

#include <doctest/doctest.h>

namespace spillway::policy {
namespace {

using namespace std::chrono_literals;

struct RateRig {
  // Sends as fast as the limiter allows, and returns how long that took.
  Duration send(int count, std::size_t bytes) {
    const Instant began = now;
    for (int i = 0; i < count; ++i) now = std::max(now, limiter.charge(bytes, now));
    return now - began;
  }

  RateLimiter limiter;
  Instant now{1h};
};

TEST_CASE_FIXTURE(RateRig, "a sender gets its burst at once, and then its rate") {
  limiter.set_limit({.messages = 100, .burst = 2s});
  CHECK(send(200, 1'000'000) == 0s);
  CHECK(send(300, 1'000'000) == 3s);
}

TEST_CASE_FIXTURE(RateRig, "no more than the burst is saved up") {
  limiter.set_limit({.messages = 100, .burst = 1s});
  send(100, 1);
  now += 1h;
  CHECK(send(150, 1) == 500ms);
}

TEST_CASE_FIXTURE(RateRig, "the stricter of the two rates decides") {
  limiter.set_limit({.messages = 10, .bytes = 1000, .burst = 0s});
  CHECK(send(10, 1) == 1s);
  CHECK(send(10, 500) == 5s);
}

TEST_CASE_FIXTURE(RateRig, "a message larger than the burst passes, and is paid for afterwards") {
  limiter.set_limit({.bytes = 1000, .burst = 1s});
  CHECK(send(1, 10'000) == 9s);
}

TEST_CASE_FIXTURE(RateRig, "setting a limit again brings no new burst") {
  limiter.set_limit({.messages = 10, .burst = 1s});
  send(10, 1);
  limiter.set_limit({.messages = 10, .burst = 1s});
  CHECK(send(10, 1) == 1s);
}

}  // namespace
}  // namespace spillway::policy
