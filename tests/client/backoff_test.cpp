#include "client/backoff.hpp"

#include <doctest/doctest.h>

#include <set>

namespace spillway::client {
namespace {

using namespace std::chrono_literals;

TEST_CASE("each pause is in the upper half of a limit that doubles up to the longest") {
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    Backoff backoff(100ms, 1000ms, seed);
    for (const int limit : {100, 200, 400, 800, 1000, 1000}) {
      const auto pause = backoff.next().count();
      CHECK(pause >= limit / 2);
      CHECK(pause <= limit);
    }
  }
}

TEST_CASE("clients that are cut off together choose different pauses") {
  std::set<Backoff::Pause> pauses;
  std::mt19937 seeds(1);
  for (int client = 0; client < 100; ++client) {
    pauses.insert(Backoff(1s, 5s, static_cast<std::uint32_t>(seeds())).next());
  }
  CHECK(pauses.size() > 75);
}

TEST_CASE("only a connection that lasted starts the pauses anew") {
  Backoff backoff(100ms, 1000ms, 1);
  for (int tries = 0; tries < 5; ++tries) backoff.next();
  backoff.on_connection_ended(999ms);
  CHECK(backoff.next() >= 500ms);
  backoff.on_connection_ended(1000ms);
  CHECK(backoff.next() <= 100ms);
}

TEST_CASE("a pause is never zero, and does not overflow") {
  Backoff backoff(1ms, Backoff::Pause::max(), 1);
  for (int tries = 0; tries < 100; ++tries) CHECK(backoff.next() > 0ms);
}

}  // namespace
}  // namespace spillway::client
