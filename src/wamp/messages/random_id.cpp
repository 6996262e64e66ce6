#include "wamp/messages/random_id.hpp"

#include <random>

namespace spillway::wamp {
namespace {

[[gnu::cold, gnu::noinline]] std::uint64_t random_seed() {
  std::random_device entropy;
  return std::uint64_t{entropy()} << 32U | entropy();
}

}  // namespace

std::uint64_t random_id_number() {
  // SplitMix64, because every publication needs an id and the standard engines cost several times
  // as much.
  thread_local std::uint64_t state = 0;
  if (state == 0) state = random_seed();
  std::uint64_t mixed = state += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
  return (mixed ^ (mixed >> 31U)) % kMaxId + 1;
}

}  // namespace spillway::wamp
