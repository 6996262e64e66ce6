#include "store/sqlite/committer.hpp"

#include <iterator>
#include <utility>

namespace spillway::store::sqlite {
namespace {

// The size limit of one group, counting requests and results. The realm's jobs also wait while this
// many bytes of results wait for it, so that reads cannot exhaust memory.
constexpr std::size_t kGroupBytes = std::size_t{4} << 20;
// After this long a group takes no more jobs, so that other realms get the thread.
constexpr std::chrono::milliseconds kGroupTime{20};
// After this long in callbacks, the realm's thread turns to its sockets.
constexpr std::chrono::milliseconds kCallbackTime{1};

template <class From, class To>
void move_all(From& from, To& to) {
  std::move(from.begin(), from.end(), std::back_inserter(to));
  from.clear();
}

}  // namespace

Committer::Committer(std::unique_ptr<Tables> tables, Transactions::Open open,
                     DataDirectory& directory, Post post, std::function<void()> after_callbacks)
    : shared_(directory.store_resources()),
      post_(std::move(post)),
      after_callbacks_(std::move(after_callbacks)),
      transactions_(std::move(tables), std::move(open), directory) {}

Committer::~Committer() {
  if (backlog_ == 0) return;
  hand_over();
  std::unique_lock lock(mutex_);
  stopping_ = true;
  strand_.wake();
  changed_.wait(lock, [this] { return drained_; });
}

void Committer::submit(std::unique_ptr<Job> job) {
  thread_checker_.check();
  if (gathered_.empty()) post(&Committer::hand_over);
  backlog_ += job->memory_cost;
  gathered_bytes_ += job->memory_cost;
  gathered_.push_back(std::move(job));
}

void Committer::flush() {
  thread_checker_.check();
  while (backlog_ > 0) {
    hand_over();
    if (completing_.empty()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !finished_.empty(); });
    }
    complete();
  }
}

void Committer::post(void (Committer::*step)()) {
  post_([self = std::weak_ptr(self_), step] {
    if (const auto alive = self.lock()) ((*alive)->*step)();
  });
}

void Committer::hand_over() {
  if (gathered_.empty()) return;
  shared_.backlog += std::exchange(gathered_bytes_, 0);
  {
    const std::scoped_lock lock(mutex_);
    move_all(gathered_, handed_);
  }
  strand_.wake();
}

// Only one call is posted at a time, or each would take a slice of the same loop turn.
void Committer::complete() {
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
  post(&Committer::complete);
}

// Commits one group. Returns true if more jobs wait.
bool Committer::work() {
  {
    const std::scoped_lock lock(mutex_);
    if (finished_bytes_ >= kGroupBytes && !stopping_) return false;
    move_all(handed_, waiting_);
    if (waiting_.empty()) {
      drained_ = stopping_;
      changed_.notify_all();
      return false;
    }
  }
  Jobs group;
  const std::size_t bytes = commit_group(group);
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
  if (!is_posted) post(&Committer::complete);
  return !waiting_.empty();
}

// Moves at least one job from `waiting_` to `group`, and returns the size of the group.
std::size_t Committer::commit_group(Jobs& group) {
  std::size_t bytes = 0;
  const auto take = [&] {
    group.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
    bytes += group.back()->memory_cost;
  };
  take();
  if (!transactions_.has_database() && group.front()->kind == Job::Kind::other) return bytes;

  const auto failure = transactions_.run([&](Tables& tables) {
    const auto deadline = std::chrono::steady_clock::now() + kGroupTime;
    for (std::size_t next = 0; next < group.size(); ++next) {
      if (group[next]->kind == Job::Kind::insert) transactions_.require_room();
      bytes += group[next]->run(tables);
      if (next + 1 == group.size() && !waiting_.empty() && bytes < kGroupBytes &&
          std::chrono::steady_clock::now() < deadline) {
        take();
      }
    }
  });
  if (!failure) return bytes;
  // Retry each job except inserts on its own, because reading and deleting work on a full disk.
  for (const auto& job : group) {
    const bool again = transactions_.has_database() && job->kind != Job::Kind::insert;
    const auto alone = [&](Tables& tables) { job->run(tables); };
    if (const auto cause = again ? transactions_.run_with_reserve(alone) : failure) {
      job->fail(*cause);
    }
  }
  return bytes;
}

}  // namespace spillway::store::sqlite
