#include "cluster/log/divergence_recovery.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::replicated {
namespace {

struct RecoveryRig {
  using enum DivergenceRecovery::Action;

  RecoveryRig() { recovery.on_restored(10); }

  void rebuild_from(Sequence snapshot) {
    recovery.on_rebuild();
    recovery.on_restored(snapshot);
  }

  DivergenceRecovery recovery;
};

TEST_CASE_FIXTURE(RecoveryRig,
                  "an outvoted node rebuilds, then requests a snapshot, and then only waits") {
  CHECK(recovery.on_outvoted(10) == rebuild);
  rebuild_from(10);
  CHECK(recovery.on_outvoted(10) == request_snapshot);
  CHECK(recovery.on_outvoted(10) == request_snapshot);  // the first may be lost
  CHECK_FALSE(recovery.should_rebuild_from(10));
  CHECK(recovery.should_rebuild_from(20));
  rebuild_from(20);
  CHECK(recovery.on_outvoted(20) == wait);
  CHECK(recovery.should_rebuild_from(30));
  rebuild_from(30);
  CHECK(recovery.on_outvoted(30) == wait);
}

TEST_CASE_FIXTURE(RecoveryRig, "a snapshot that was stored during a rebuild is not tried twice") {
  rebuild_from(10);
  REQUIRE(recovery.on_outvoted(10) == request_snapshot);
  REQUIRE(recovery.should_rebuild_from(20));
  rebuild_from(21);  // another node's response to the same request
  CHECK(recovery.on_outvoted(21) == wait);
  CHECK_FALSE(recovery.should_rebuild_from(21));
}

TEST_CASE_FIXTURE(RecoveryRig,
                  "a newer snapshot is not tried while a rebuild awaits its checksum round") {
  rebuild_from(10);
  CHECK_FALSE(recovery.should_rebuild_from(20));
  CHECK(recovery.on_outvoted(20) == rebuild);
}

TEST_CASE_FIXTURE(RecoveryRig,
                  "after an agreement, recovery from the next divergence starts over") {
  rebuild_from(10);
  REQUIRE(recovery.on_outvoted(10) == request_snapshot);
  recovery.on_agreed();
  CHECK_FALSE(recovery.should_rebuild_from(20));
  CHECK(recovery.on_outvoted(10) == rebuild);
  rebuild_from(10);
  CHECK(recovery.on_outvoted(10) == request_snapshot);
}

}  // namespace
}  // namespace spillway::cluster::replicated
