// Runs the flushes of a realm's queues in order, a few in each loop turn. Thousands of clients that
// come back at once then delay other sessions by one slice at a time. Owned by the realm's thread.
#pragma once

#include <boost/intrusive/list.hpp>

#include "base/timers.hpp"

namespace spillway::resume {

class FlushScheduler {
 public:
  // Destroying a job cancels it.
  class Job : public boost::intrusive::list_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~Job() = default;
    virtual void run() = 0;
  };

  explicit FlushScheduler(Timers& timers)
      : timers_(timers), timer_(timers, [this] { run_slice(); }) {}

  void schedule(Job& job) {
    if (!job.is_linked()) jobs_.push_back(job);
    if (!timer_.running()) timer_.start({});
  }

 private:
  // The count bounds the writes that follow at the end of the turn, which the time leaves out.
  static constexpr int kJobsPerSlice = 128;
  static constexpr std::chrono::milliseconds kSliceTime{2};

  void run_slice() {
    const Instant end = timers_.now() + kSliceTime;
    for (int left = kJobsPerSlice; left > 0 && !jobs_.empty() && timers_.now() < end; --left) {
      Job& job = jobs_.front();
      jobs_.pop_front();
      job.run();
    }
    if (!jobs_.empty()) timer_.start({});
  }

  Timers& timers_;
  Timer timer_;
  boost::intrusive::list<Job, boost::intrusive::constant_time_size<false>> jobs_;
};

}  // namespace spillway::resume
