#include "cluster/log/checksum_comparator.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::replicated {

void ChecksumComparator::open(Sequence round_id, Position position, std::uint64_t checksum,
                              Instant now) {
  rounds_[round_id] = {position, checksum, now};
}

void ChecksumComparator::count(WriterId other, const ChecksumReport& report) {
  const auto round = rounds_.find(report.round_id);
  if (round != rounds_.end()) round->second.reports[other] = report.checksum;
}

ChecksumComparator::RoundResult ChecksumComparator::evaluate(Sequence round_id,
                                                             const Round& round) {
  std::map<std::uint64_t, std::size_t> counts;
  std::size_t matching = 0;
  std::size_t strongest_rival = 0;
  for (const auto& [writer, checksum] : round.reports) {
    if (checksum == round.checksum) {
      ++matching;
    } else {
      strongest_rival = std::max(strongest_rival, ++counts[checksum]);
    }
  }
  const Outcome outcome = matching + 1 > strongest_rival   ? Outcome::agreed
                          : matching + 1 < strongest_rival ? Outcome::outvoted
                                                           : Outcome::tied;
  return {outcome, round_id, round.position, matching, round.reports.size() - matching};
}

std::optional<ChecksumComparator::RoundResult> ChecksumComparator::next_result(Instant now) {
  for (auto at = rounds_.begin();
       at != rounds_.end() && now >= at->second.opened + reply_timeout_;) {
    const RoundResult result = evaluate(at->first, at->second);
    const bool agreed = result.outcome == Outcome::agreed;
    if (agreed && !std::exchange(at->second.agreed, true)) return result;
    if (result.outcome != Outcome::outvoted && now < at->second.opened + 10 * reply_timeout_) {
      ++at;
      continue;
    }
    at = rounds_.erase(at);
    if (!agreed) return result;
  }
  return {};
}

}  // namespace spillway::cluster::replicated
