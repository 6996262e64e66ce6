#include "policy/memory_budget.hpp"

#include <bit>

namespace spillway::policy {
namespace {

// A base's entry in a share's map.
constexpr std::uint64_t kBaseCost = 64;

// Grows with `bytes`, as a float with a mantissa of three bits does.
std::size_t rank_of(std::uint64_t bytes, bool is_parked) {
  const std::uint64_t weight = eviction_weight(bytes, is_parked);
  const auto exponent = static_cast<unsigned>(std::bit_width(weight >> 4));
  return std::size_t{8} * exponent + (weight >> exponent);
}

}  // namespace

void MemoryBudget::Share::update_rank(bool can_release) {
  const std::size_t rank = can_release ? rank_of(held_, parked_) : 0;
  if (rank == rank_) return;
  if (rank != 0) ++budget_.shares_by_rank_[rank];
  if (rank_ != 0) --budget_.shares_by_rank_[rank_];
  rank_ = rank;
}

bool MemoryBudget::Share::is_largest() const {
  // A share counts a frame at most twice: as such, and as a base.
  const std::size_t highest = rank_of(2 * budget_.used(), true);
  for (std::size_t rank = rank_of(held_, parked_) + 1; rank <= highest; ++rank) {
    if (budget_.shares_by_rank_[rank] > (rank == rank_ ? 1U : 0U)) return false;
  }
  return true;
}

void MemoryBudget::Share::hold_base(Frame& base) {
  if (bases_[&base]++ == 0) add(base, kBaseCost);
}

void MemoryBudget::Share::release_base(Frame& base) {
  const auto entry = bases_.find(&base);
  if (--entry->second > 0) return;
  bases_.erase(entry);
  remove(base, kBaseCost);
}

}  // namespace spillway::policy
