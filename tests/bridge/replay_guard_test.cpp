#include "bridge/replay_guard.hpp"

#include <doctest/doctest.h>

namespace spillway::bridge {
namespace {

using namespace std::chrono_literals;
using Verdict = ReplayGuard::Verdict;

const WallTime kStart{1'000'000s};

TEST_CASE("a signed request is accepted once, however late its repeat comes") {
  ReplayGuard guard(kStart, {});
  CHECK(guard.admit("ada", kStart - 1ms, "earlier", kStart) == Verdict::too_old);
  CHECK(guard.admit("ada", kStart + 1s, "one", kStart) == Verdict::fresh);
  CHECK(guard.admit("ada", kStart + 1s, "other", kStart) == Verdict::fresh);
  CHECK(guard.admit("ada", kStart + 1s, "one", kStart + 301s) == Verdict::replayed);
  CHECK(guard.admit("ada", kStart + 1s, "one", kStart + 302s) == Verdict::too_old);
  // The clock is set back.
  CHECK(guard.admit("ada", kStart + 1s, "one", kStart) == Verdict::too_old);
}

TEST_CASE("a signer past its capacity forgets and refuses only its own oldest requests") {
  ReplayGuard guard(kStart, {.per_signer = 2});
  for (const auto at : {1s, 2s, 3s}) {
    CHECK(guard.admit("ada", kStart + at, "x", kStart) == Verdict::fresh);
  }
  CHECK(guard.admit("ada", kStart + 1s, "x", kStart) == Verdict::too_old);
  CHECK(guard.admit("ada", kStart + 2s, "x", kStart) == Verdict::replayed);
  CHECK(guard.admit("bob", kStart + 1s, "y", kStart) == Verdict::fresh);
}

TEST_CASE("a full guard refuses new signers until old requests have expired") {
  ReplayGuard guard(kStart, {.total = 2});
  CHECK(guard.admit("ada", kStart, "a", kStart) == Verdict::fresh);
  CHECK(guard.admit("bob", kStart, "b", kStart) == Verdict::fresh);
  CHECK(guard.admit("eve", kStart, "e", kStart) == Verdict::full);
  CHECK(guard.admit("ada", kStart + 1s, "a", kStart) == Verdict::fresh);
  CHECK(guard.admit("ada", kStart, "a", kStart) == Verdict::too_old);
  CHECK(guard.admit("eve", kStart + 301s, "e", kStart + 301s) == Verdict::fresh);
}

}  // namespace
}  // namespace spillway::bridge
