#include "cluster/log/dissent.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::replicated {
namespace {

struct DissentRig {
  using enum Dissent::Remedy;

  DissentRig() { dissent.on_restored(10); }

  void rebuild_from(Sequence snapshot) {
    dissent.on_rebuild();
    dissent.on_restored(snapshot);
  }

  Dissent dissent;
};

TEST_CASE_FIXTURE(DissentRig, "an outvoted node rebuilds, then pleads, and then only waits") {
  CHECK(dissent.on_outvoted(10) == rebuild);
  rebuild_from(10);
  CHECK(dissent.on_outvoted(10) == plead);
  CHECK(dissent.on_outvoted(10) == plead);  // the first may have been lost
  CHECK_FALSE(dissent.has_awaited(10));
  CHECK(dissent.has_awaited(20));
  rebuild_from(20);
  CHECK(dissent.on_outvoted(20) == wait);
  CHECK(dissent.has_awaited(30));
  rebuild_from(30);
  CHECK(dissent.on_outvoted(30) == wait);
}

TEST_CASE_FIXTURE(DissentRig, "a snapshot that was stored during a rebuild is not tried twice") {
  rebuild_from(10);
  REQUIRE(dissent.on_outvoted(10) == plead);
  REQUIRE(dissent.has_awaited(20));
  rebuild_from(21);  // another node's answer to the same plea
  CHECK(dissent.on_outvoted(21) == wait);
  CHECK_FALSE(dissent.has_awaited(21));
}

TEST_CASE_FIXTURE(DissentRig, "a newer snapshot is not tried while a rebuild awaits its vote") {
  rebuild_from(10);
  CHECK_FALSE(dissent.has_awaited(20));
  CHECK(dissent.on_outvoted(20) == rebuild);
}

TEST_CASE_FIXTURE(DissentRig, "after an agreement the next difference starts afresh") {
  rebuild_from(10);
  REQUIRE(dissent.on_outvoted(10) == plead);
  dissent.on_agreed();
  CHECK_FALSE(dissent.has_awaited(20));
  CHECK(dissent.on_outvoted(10) == rebuild);
  rebuild_from(10);
  CHECK(dissent.on_outvoted(10) == plead);
}

}  // namespace
}  // namespace spillway::cluster::replicated
