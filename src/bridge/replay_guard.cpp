#include "bridge/replay_guard.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace spillway::bridge {

ReplayGuard::Verdict ReplayGuard::admit(const std::string& signer, WallTime timestamp,
                                        std::string_view signature, WallTime now) {
  const std::scoped_lock lock(mutex_);
  oldest_ = std::max(oldest_, now - kWindow);
  // Each request clears up after two signers in turn, which outruns the arrival of new ones.
  for (int i = 0; i < 2 && !signers_.empty(); ++i) {
    auto next = signers_.upper_bound(last_swept_);
    if (next == signers_.end()) next = signers_.begin();
    last_swept_ = next->first;
    forget_expired(next->second);
    if (next->second.seen.empty()) signers_.erase(next);
  }

  if (timestamp < oldest_) return Verdict::too_old;
  if (total_ >= capacity_.total && !signers_.contains(signer)) return Verdict::full;
  Signer& own = signers_[signer];
  if (timestamp <= own.forgotten_through) return Verdict::too_old;
  const std::uint64_t start = read_big_endian(signature.substr(0, sizeof(std::uint64_t)));
  if (!own.seen.emplace(timestamp, start).second) return Verdict::replayed;
  ++total_;
  // A signer makes room only among its own requests, so it cannot have another's refused.
  if (own.seen.size() > capacity_.per_signer || total_ > capacity_.total) {
    own.forgotten_through = own.seen.begin()->first;
    own.seen.erase(own.seen.begin());
    --total_;
  }
  return Verdict::fresh;
}

void ReplayGuard::forget_expired(Signer& signer) {
  constexpr int kMostAtOnce = 256;
  for (int i = 0; i < kMostAtOnce && !signer.seen.empty() && signer.seen.begin()->first < oldest_;
       ++i) {
    signer.seen.erase(signer.seen.begin());
    --total_;
  }
}

}  // namespace spillway::bridge
