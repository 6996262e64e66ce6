// Long work, done a slice at a time so that the realm goes on routing in between. It belongs to
// the realm's thread. Its jobs run from a timer, and so never inside a gate or an observer.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>

#include "policy/timers.hpp"

namespace spillway::realm::listen {

// In steps of about a microsecond or two: one topic matched, or one seat reviewed.
using Effort = std::ptrdiff_t;
inline constexpr Effort kSlice = 512;

class Agenda {
 public:
  // Takes one step, and subtracts from `budget` if that cost more than most. False once it is done.
  using Job = std::function<bool(Effort& budget)>;

  explicit Agenda(Timers& timers) : timer_(timers, [this] { run_slice(); }) {}

  void add(Job job);
  void defer(std::function<void()> task);

 private:
  void run_slice();
  void arm();

  std::deque<Job> jobs_;
  Timer timer_;
};

}  // namespace spillway::realm::listen
