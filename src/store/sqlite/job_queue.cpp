#include "store/sqlite/job_queue.hpp"

#include <iterator>
#include <utility>

namespace spillway::store::sqlite {
namespace {

// After this long in callbacks, the realm's thread turns to its sockets.
constexpr std::chrono::milliseconds kCallbackTime{1};

void move_all(Jobs& from, Jobs& to) {
  if (to.empty()) return to.swap(from);
  std::move(from.begin(), from.end(), std::back_inserter(to));
  from.clear();
}

}  // namespace

JobQueue::JobQueue(SharedResources& shared, ThreadPool& threads, RunGroup run_group, Post post,
                   std::function<void()> after_callbacks)
    : shared_(shared),
      run_group_(std::move(run_group)),
      post_(std::move(post)),
      after_callbacks_(std::move(after_callbacks)),
      strand_(threads, [this] { return work(); }) {}

JobQueue::~JobQueue() {
  if (backlog_ == 0) return;
  hand_over();
  std::unique_lock lock(mutex_);
  stopping_ = true;
  strand_.wake();
  changed_.wait(lock, [this] { return drained_; });
}

void JobQueue::submit(std::unique_ptr<Job> job) {
  thread_checker_.check();
  if (gathered_.empty()) post(&JobQueue::hand_over);
  backlog_ += job->memory_cost;
  gathered_bytes_ += job->memory_cost;
  gathered_.push_back(std::move(job));
}

void JobQueue::flush() {
  thread_checker_.check();
  hand_over();
  while (backlog_ > gathered_bytes_) {
    if (completing_.empty()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !finished_.empty(); });
    }
    complete();
  }
}

void JobQueue::post(void (JobQueue::*step)()) {
  post_([self = std::weak_ptr(self_), step] {
    if (const auto alive = self.lock()) ((*alive)->*step)();
  });
}

void JobQueue::hand_over() {
  if (gathered_.empty()) return;
  shared_.backlog += std::exchange(gathered_bytes_, 0);
  {
    const std::scoped_lock lock(mutex_);
    move_all(gathered_, handed_);
  }
  strand_.wake();
}

// Only one call is posted at a time, or each would take a slice of the same loop turn.
void JobQueue::complete() {
  thread_checker_.check();
  if (completing_.empty()) {
    const std::scoped_lock lock(mutex_);
    completing_.swap(finished_);
    if (std::exchange(finished_bytes_, 0) >= kGroupBytes) strand_.wake();
  }
  const auto deadline = std::chrono::steady_clock::now() + kCallbackTime;
  while (!completing_.empty()) {
    const std::unique_ptr<Job> job = std::move(completing_.front());
    completing_.pop_front();
    backlog_ -= job->memory_cost;
    job->complete();
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  after_callbacks_();
  {
    const std::scoped_lock lock(mutex_);
    completion_posted_ = !completing_.empty() || !finished_.empty();
    if (!completion_posted_) return;
  }
  post(&JobQueue::complete);
}

// Runs one group. Returns true if more jobs wait.
bool JobQueue::work() {
  {
    const std::scoped_lock lock(mutex_);
    if (finished_bytes_ >= kGroupBytes && !stopping_) return false;
    unfinished_ += handed_.size();
    move_all(handed_, waiting_);
    if (unfinished_ == 0) {
      drained_ = stopping_;
      changed_.notify_all();
      return false;
    }
  }
  Jobs group;
  const std::size_t bytes = run_group_(waiting_, group);
  if (group.empty()) return true;
  unfinished_ -= group.size();
  std::size_t request_bytes = 0;
  for (const auto& job : group) request_bytes += job->memory_cost;
  shared_.backlog -= request_bytes;
  bool is_posted = false;
  {
    const std::scoped_lock lock(mutex_);
    if (stopping_) return true;
    move_all(group, finished_);
    finished_bytes_ += bytes;
    is_posted = std::exchange(completion_posted_, true);
  }
  changed_.notify_all();
  if (!is_posted) post(&JobQueue::complete);
  return unfinished_ > 0;
}

}  // namespace spillway::store::sqlite
