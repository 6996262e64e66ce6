#include "cluster/store/index/match_counter.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::jetstore {
namespace {

constexpr unsigned kSearchesPerCount = 16;
constexpr std::size_t kMatchesPerSearch = 1 << 17;

}  // namespace

void MatchCounter::count(SequenceRange range, const Callback<std::uint64_t>& callback) {
  const std::uint64_t rewinds = index_.storage.rewinds();
  if (std::exchange(rewinds_, rewinds) != rewinds) counted_.clear();
  counted_.erase(counted_.begin(), counted_.lower_bound(range.first));
  go_on(range, 0, 0, callback);
}

void MatchCounter::go_on(SequenceRange rest, std::uint64_t total, unsigned searches,
                         const Callback<std::uint64_t>& callback) {
  while (rest.first <= rest.last) {
    const auto next = counted_.lower_bound(rest.first);
    const bool has_next = next != counted_.end() && next->second.last <= rest.last;
    if (has_next && next->first == rest.first) {
      total += next->second.matches;
      rest.first = next->second.last + 1;
      continue;
    }
    const SequenceRange gap{rest.first, has_next ? next->first - 1 : rest.last};
    if (searches == kSearchesPerCount) {
      total += gap.last + 1 - gap.first;
      rest.first = gap.last + 1;
      continue;
    }
    const auto add = [=, this, self = shared_from_this()](const Matches& matches) {
      const Sequence end =
          matches.rest.first > matches.rest.last ? gap.last + 1 : matches.rest.first;
      // A short stretch at the end is searched again with what follows it, so that they stay few.
      if (end > gap.first && (end <= rest.last || end - gap.first >= index_.shape.block_size))
        counted_[gap.first] = {end - 1, matches.sequences.size()};
      go_on({end, rest.last}, total + matches.sequences.size(), searches + 1, callback);
    };
    return search_.find({gap, {kMatchesPerSearch}, false, filter_},
                        or_fail<Matches>(callback, add));
  }
  callback(total);
}

}  // namespace spillway::cluster::jetstore
