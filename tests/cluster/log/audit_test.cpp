#include "cluster/log/audit.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::replicated {
namespace {

struct AuditRig {
  static constexpr std::uint64_t kOwn = 100;

  AuditRig() { audit.open(5, 3, kOwn, {}); }

  std::string verdict_at(int seconds) {
    const auto verdict = audit.next_verdict(Instant{} + std::chrono::seconds(seconds));
    if (!verdict) return "none";
    return verdict->outcome == Audit::Outcome::agreed ? "agreed"
           : verdict->outcome == Audit::Outcome::tied ? "tied"
                                                      : "outvoted";
  }

  Audit audit{std::chrono::seconds(1)};
};

TEST_CASE_FIXTURE(AuditRig, "a node of the majority is agreed with, once, after the hearing") {
  audit.count(1, {5, kOwn});
  audit.count(2, {5, 7});
  CHECK(verdict_at(0) == "none");
  CHECK(verdict_at(1) == "agreed");
  CHECK(verdict_at(20) == "none");
}

TEST_CASE_FIXTURE(AuditRig, "late votes overturn an agreement") {
  CHECK(verdict_at(1) == "agreed");
  audit.count(1, {5, 7});
  audit.count(2, {5, 7});
  CHECK(verdict_at(2) == "outvoted");
  CHECK(verdict_at(3) == "none");
}

TEST_CASE_FIXTURE(AuditRig, "a tie waits for a vote that breaks it") {
  audit.count(1, {5, 7});
  CHECK(verdict_at(9) == "none");
  audit.count(2, {5, kOwn});
  CHECK(verdict_at(9) == "agreed");
}

TEST_CASE_FIXTURE(AuditRig, "a node has one vote, and only at the call that it names") {
  audit.count(1, {5, 7});
  audit.count(1, {5, 7});
  audit.count(2, {6, 7});
  CHECK(verdict_at(10) == "tied");
}

}  // namespace
}  // namespace spillway::cluster::replicated
