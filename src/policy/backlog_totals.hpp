// The sums over many outboxes, such as a realm's, kept up by the outboxes so that reading them
// visits none. Any thread may use it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <spillway/slow_client.hpp>
#include <string_view>

#include "policy/backlog_report.hpp"

namespace spillway::policy {

// Why an event never reached its recipient.
enum class Drop : std::uint8_t {
  drop_oldest,
  drop_newest,
  conflate,
  too_large,
  unrepresentable,
  session_ended,
};

inline constexpr std::array<std::string_view, 6> kDropNames{
    "drop_oldest", "drop_newest", "conflate", "too_large", "unrepresentable", "session_ended"};

// For a policy that drops events.
constexpr Drop drop_by(Policy policy) {
  if (policy == Policy::conflate) return Drop::conflate;
  return policy == Policy::drop_newest ? Drop::drop_newest : Drop::drop_oldest;
}

using Drops = std::array<std::uint64_t, kDropNames.size()>;  // by Drop

struct BacklogTotals {
  using Sum = std::atomic<std::uint64_t>;

  // Puts one backlog's present state in place of what it last entered. An empty report stands for
  // no backlog.
  void replace(const BacklogReport& before, const BacklogReport& after) {
    // Unsigned arithmetic wraps, so a difference can be added even where it is negative.
    add(queued_events, after.queued_events - before.queued_events);
    add(queued_bytes, after.queued_bytes - before.queued_bytes);
    add(spilled_bytes, after.spilled_bytes - before.spilled_bytes);
    const auto change = [&](Cause cause) {
      return std::uint64_t{after.cause == cause} - std::uint64_t{before.cause == cause};
    };
    add(bursts, change(Cause::burst));
    add(blocked, change(Cause::transport));
  }

  void count(Drop why, std::uint64_t events) {
    add(dropped[static_cast<std::size_t>(why)], events);
  }
  void count(const Drops& drops) {
    for (std::size_t why = 0; why < drops.size(); ++why) add(dropped[why], drops[why]);
  }

  Sum queued_events{0};
  Sum queued_bytes{0};
  Sum spilled_bytes{0};
  Sum bursts{0};   // backlogs whose cause is `burst`
  Sum blocked{0};  // and `transport`
  std::array<Sum, kDropNames.size()> dropped{};

 private:
  static void add(Sum& sum, std::uint64_t amount) {
    if (amount != 0) sum.fetch_add(amount, std::memory_order_relaxed);
  }
};

}  // namespace spillway::policy
