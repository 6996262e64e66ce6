// Backlog statistics summed over many outboxes, such as a realm's. The outboxes update them, so
// reading needs no iteration. Any thread may use it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <spillway/slow_client.hpp>
#include <string_view>

#include "policy/backlog_report.hpp"

namespace spillway::policy {

// Why an event never reached its recipient.
enum class DropReason : std::uint8_t {
  drop_oldest,
  drop_newest,
  conflate,
  too_large,
  unrepresentable,
  session_ended,
  corrupt,
};

inline constexpr std::array<std::string_view, 7> kDropReasonNames{
    "drop_oldest",     "drop_newest",   "conflate", "too_large",
    "unrepresentable", "session_ended", "corrupt"};

// `policy` must be one that drops events.
constexpr DropReason drop_reason_of(Policy policy) {
  if (policy == Policy::conflate) return DropReason::conflate;
  return policy == Policy::drop_newest ? DropReason::drop_newest : DropReason::drop_oldest;
}

using DropCounts = std::array<std::uint64_t, kDropReasonNames.size()>;  // indexed by DropReason

struct BacklogTotals {
  using Sum = std::atomic<std::uint64_t>;

  // Replaces one backlog's previous contribution with its current one. An empty report means no
  // backlog.
  void replace(const BacklogReport& before, const BacklogReport& after) {
    // Unsigned arithmetic wraps, so a difference can be added even where it is negative.
    add(queued_events, after.queued_events - before.queued_events);
    add(queued_bytes, after.queued_bytes - before.queued_bytes);
    add(spilled_bytes, after.spilled_bytes - before.spilled_bytes);
    const auto change = [&](BacklogCause cause) {
      return std::uint64_t{after.cause == cause} - std::uint64_t{before.cause == cause};
    };
    add(bursts, change(BacklogCause::burst));
    add(blocked, change(BacklogCause::transport));
  }

  void count(DropReason why, std::uint64_t events) {
    add(dropped[static_cast<std::size_t>(why)], events);
  }
  void count(const DropCounts& drops) {
    for (std::size_t why = 0; why < drops.size(); ++why) add(dropped[why], drops[why]);
  }

  Sum queued_events{0};
  Sum queued_bytes{0};
  Sum spilled_bytes{0};
  Sum bursts{0};   // backlogs whose cause is `burst`
  Sum blocked{0};  // backlogs whose cause is `transport`
  std::array<Sum, kDropReasonNames.size()> dropped{};

 private:
  static void add(Sum& sum, std::uint64_t amount) {
    if (amount != 0) sum.fetch_add(amount, std::memory_order_relaxed);
  }
};

}  // namespace spillway::policy
