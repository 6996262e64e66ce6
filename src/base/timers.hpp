// An injectable clock, and timers that run on it. A Timers queue and all its timers are owned by
// one thread.
#pragma once

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <functional>

#include "base/thread_checker.hpp"

namespace spillway {

using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
};

class SteadyClock : public Clock {
 public:
  Instant now() const override { return std::chrono::steady_clock::now(); }
};

class Timers;

// Destroying or restarting a timer cancels it. Its action may do either.
class Timer : public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  Timer(Timers& timers, std::function<void()> action)
      : timers_(timers), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void start(Duration delay);
  void start_at(Instant deadline);
  void cancel() { unlink(); }
  bool running() const { return is_linked(); }

  friend bool operator<(const Timer& a, const Timer& b) { return a.deadline_ < b.deadline_; }

 private:
  friend class Timers;
  Timers& timers_;
  std::function<void()> action_;
  Instant deadline_;
};

class Timers {
 public:
  // `on_earlier_deadline` is called when next_deadline() moves earlier.
  explicit Timers(const Clock& clock, std::function<void()> on_earlier_deadline = {})
      : clock_(clock), on_earlier_deadline_(std::move(on_earlier_deadline)) {}

  Instant now() const { return clock_.now(); }
  // Returns Instant::max() if no timer is running.
  Instant next_deadline() const;
  // Timers with equal deadlines run in the order that they were started.
  void run_due();

 private:
  friend class Timer;
  const Clock& clock_;
  std::function<void()> on_earlier_deadline_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> running_;
  [[no_unique_address]] ThreadChecker thread_checker_;
};

}  // namespace spillway
