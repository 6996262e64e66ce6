#include <doctest/doctest.h>

#include <random>

#include "fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

TEST_CASE("each fuzz target's properties hold for its seeds, and for small changes to them") {
  REQUIRE_FALSE(Target::all().empty());
  for (const Target* target : Target::all()) {
    const std::string name(target->name);
    CAPTURE(name);
    const Seeds seeds = target->seeds();
    REQUIRE_FALSE(seeds.empty());
    std::mt19937 random(1);
    for (std::size_t round = 0; round < seeds.size() + 100; ++round) {
      CAPTURE(round);
      std::string input = seeds[round % seeds.size()];
      if (round >= seeds.size()) {
        const std::size_t at = random() % input.size();
        const std::size_t removed = random() % 2;
        input.replace(at, removed, 1, static_cast<char>(random()));
      }
      CHECK_NOTHROW(target->run(input));
    }
  }
}

}  // namespace
}  // namespace spillway::fuzz
