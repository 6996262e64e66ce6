// Tells a slow client from a burst, by how long the sink has lately been the blocker.
#pragma once

#include <algorithm>
#include <deque>

#include "policy/backlog_report.hpp"
#include "policy/timers.hpp"

namespace spillway::policy {

class CauseMeter {
 public:
  explicit CauseMeter(Instant backlog_began) : began_(backlog_began) {}

  void set_blocked(bool blocked, Instant now) {
    if (blocked == is_blocked()) return;
    if (blocked) return spells_.push_back({now, Instant::max()});
    spells_.back().until = now;
    while (spells_.front().until < now - kWindow) spells_.pop_front();
  }

  Cause cause(Instant now) const {
    const Instant from = std::max(began_, now - kWindow);
    if (from == now) return is_blocked() ? Cause::transport : Cause::burst;
    Duration blocked{};
    for (const Spell& spell : spells_) {
      blocked += std::clamp(spell.until, from, now) - std::clamp(spell.since, from, now);
    }
    return 2 * blocked > now - from ? Cause::transport : Cause::burst;
  }

 private:
  static constexpr Duration kWindow = std::chrono::seconds(1);

  struct Spell {
    Instant since;
    Instant until;
  };

  bool is_blocked() const { return !spells_.empty() && spells_.back().until == Instant::max(); }

  Instant began_;
  std::deque<Spell> spells_;
};

}  // namespace spillway::policy
