#include "wamp/random_id.hpp"

#include <random>

namespace spillway::wamp {

std::uint64_t random_id_number() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device entropy;
    std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
    return std::mt19937_64(seed);
  }();
  return generator() % kMaxId + 1;
}

}  // namespace spillway::wamp
