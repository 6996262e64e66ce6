#include "cluster/log/checksum_comparator.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::replicated {
namespace {

struct ComparatorRig {
  static constexpr std::uint64_t kOwn = 100;

  ComparatorRig() { comparator.open(5, 3, kOwn, {}); }

  std::string result_at(int seconds) {
    const auto result = comparator.next_result(Instant{} + std::chrono::seconds(seconds));
    if (!result) return "none";
    return result->outcome == ChecksumComparator::Outcome::agreed ? "agreed"
           : result->outcome == ChecksumComparator::Outcome::tied ? "tied"
                                                                  : "outvoted";
  }

  ChecksumComparator comparator{std::chrono::seconds(1)};
};

TEST_CASE_FIXTURE(ComparatorRig,
                  "a node in the majority gets one agreed result, after the reply timeout") {
  comparator.count(1, {5, kOwn});
  comparator.count(2, {5, 7});
  CHECK(result_at(0) == "none");
  CHECK(result_at(1) == "agreed");
  CHECK(result_at(20) == "none");
}

TEST_CASE_FIXTURE(ComparatorRig, "late reports overturn an agreement") {
  CHECK(result_at(1) == "agreed");
  comparator.count(1, {5, 7});
  comparator.count(2, {5, 7});
  CHECK(result_at(2) == "outvoted");
  CHECK(result_at(3) == "none");
}

TEST_CASE_FIXTURE(ComparatorRig, "a tie waits for a report that breaks it") {
  comparator.count(1, {5, 7});
  CHECK(result_at(9) == "none");
  comparator.count(2, {5, kOwn});
  CHECK(result_at(9) == "agreed");
}

TEST_CASE_FIXTURE(ComparatorRig,
                  "each node's report counts once, and only in the round that it names") {
  comparator.count(1, {5, 7});
  comparator.count(1, {5, 7});
  comparator.count(2, {6, 7});
  CHECK(result_at(10) == "tied");
}

}  // namespace
}  // namespace spillway::cluster::replicated
