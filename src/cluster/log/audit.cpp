#include "cluster/log/audit.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::replicated {

void Audit::open(Sequence call, Position position, std::uint64_t checksum, Instant now) {
  rounds_[call] = {position, checksum, now};
}

void Audit::count(WriterId other, const Vote& vote) {
  const auto round = rounds_.find(vote.call);
  if (round != rounds_.end()) round->second.votes[other] = vote.checksum;
}

Audit::Verdict Audit::judge(Sequence call, const Round& round) {
  std::map<std::uint64_t, std::size_t> camps;
  std::size_t alike = 0;
  std::size_t strongest_rival = 0;
  for (const auto& [writer, checksum] : round.votes) {
    if (checksum == round.checksum) {
      ++alike;
    } else {
      strongest_rival = std::max(strongest_rival, ++camps[checksum]);
    }
  }
  const Outcome outcome = alike + 1 > strongest_rival   ? Outcome::agreed
                          : alike + 1 < strongest_rival ? Outcome::outvoted
                                                        : Outcome::tied;
  return {outcome, call, round.position, alike, round.votes.size() - alike};
}

std::optional<Audit::Verdict> Audit::next_verdict(Instant now) {
  for (auto at = rounds_.begin(); at != rounds_.end() && now >= at->second.opened + hearing_;) {
    const Verdict verdict = judge(at->first, at->second);
    const bool agreed = verdict.outcome == Outcome::agreed;
    if (agreed && !std::exchange(at->second.agreed, true)) return verdict;
    if (verdict.outcome != Outcome::outvoted && now < at->second.opened + 10 * hearing_) {
      ++at;
      continue;
    }
    at = rounds_.erase(at);
    if (!agreed) return verdict;
  }
  return {};
}

}  // namespace spillway::cluster::replicated
