// Passes one realm's requests to shared threads, which run them in groups, and runs their callbacks
// back on the realm's thread. Called on the realm's thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "base/thread_checker.hpp"
#include "store/sqlite/sqlite_store.hpp"

namespace spillway::store::sqlite {

class Job {
 public:
  explicit Job(std::size_t bytes) : memory_cost(bytes) {}
  virtual ~Job() = default;

  virtual void fail(const Failure& failure) = 0;
  // Runs the callback, on the realm's thread.
  virtual void complete() = 0;

  std::size_t memory_cost;
};

using Jobs = std::deque<std::unique_ptr<Job>>;

class JobQueue {
 public:
  // The size limit of one group, counting requests and results. The realm's jobs also wait while
  // this many bytes of results wait for it, so that reads cannot exhaust memory.
  static constexpr std::size_t kGroupBytes = std::size_t{4} << 20;

  // Called on a shared thread until every job is done. It takes jobs from `waiting`, adds those
  // that it has finished to `done`, and returns their size.
  using RunGroup = std::function<std::size_t(Jobs& waiting, Jobs& done)>;

  JobQueue(SharedResources& shared, ThreadPool& threads, RunGroup run_group, Post post,
           std::function<void()> after_callbacks);
  // Finishes the jobs, without their callbacks.
  ~JobQueue();

  void submit(std::unique_ptr<Job> job);
  // The job that was submitted last, if no other thread has it yet. It may still be extended.
  Job* open_job() const { return gathered_.empty() ? nullptr : gathered_.back().get(); }
  void charge_open_job(std::size_t bytes) {
    gathered_.back()->memory_cost += bytes;
    gathered_bytes_ += bytes;
    backlog_ += bytes;
  }
  // Blocks until the jobs so far have completed, but not those that their callbacks submit.
  void flush();
  std::size_t backlog() const { return backlog_; }

 private:
  void post(void (JobQueue::*step)());
  void hand_over();
  void complete();
  // On a shared thread.
  bool work();

  SharedResources& shared_;
  const RunGroup run_group_;
  const Post post_;
  const std::function<void()> after_callbacks_;
  // Posted steps hold it weakly, since they may outlive this object.
  const std::shared_ptr<JobQueue*> self_ = std::make_shared<JobQueue*>(this);

  Jobs gathered_;  // submitted in this turn of the realm's loop
  std::size_t gathered_bytes_ = 0;
  Jobs completing_;
  std::size_t backlog_ = 0;
  [[no_unique_address]] ThreadChecker thread_checker_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Jobs handed_;
  Jobs finished_;
  std::size_t finished_bytes_ = 0;
  bool completion_posted_ = false;
  bool stopping_ = false;
  bool drained_ = false;  // the last job has run, after `stopping_`

  Jobs waiting_;
  std::size_t unfinished_ = 0;  // the jobs that have been in `waiting_`, and are not done
  // Last, so that it is destroyed first.
  ThreadPool::Strand strand_;
};

}  // namespace spillway::store::sqlite
