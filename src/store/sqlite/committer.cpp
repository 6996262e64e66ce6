#include "store/sqlite/committer.hpp"

#include <iterator>
#include <utility>

namespace spillway::store::sqlite {
namespace {

// The size limit of one group, counting requests and results. The thread also pauses while this
// many bytes of results wait for the realm, so that reads cannot exhaust memory.
constexpr std::size_t kGroupBytes = std::size_t{4} << 20;

template <class From, class To>
void move_all(From& from, To& to) {
  std::move(from.begin(), from.end(), std::back_inserter(to));
  from.clear();
}

}  // namespace

Committer::Committer(std::unique_ptr<Tables> tables, Transactions::Open open, DiskReserve& reserve,
                     Post post, std::function<void()> after_callbacks)
    : post_(std::move(post)),
      after_callbacks_(std::move(after_callbacks)),
      transactions_(std::move(tables), std::move(open), reserve) {}

Committer::~Committer() {
  hand_over();
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Committer::submit(std::unique_ptr<Job> job) {
  thread_checker_.check();
  if (gathered_.empty()) post(&Committer::hand_over);
  backlog_ += job->memory_cost;
  gathered_.push_back(std::move(job));
}

void Committer::flush() {
  thread_checker_.check();
  while (backlog_ > 0) {
    hand_over();
    {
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
  {
    const std::scoped_lock lock(mutex_);
    move_all(gathered_, handed_);
  }
  changed_.notify_all();
  if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
}

void Committer::complete() {
  thread_checker_.check();
  Jobs jobs;
  bool was_paused = false;
  {
    const std::scoped_lock lock(mutex_);
    jobs.swap(finished_);
    was_paused = std::exchange(finished_bytes_, 0) >= kGroupBytes;
  }
  if (was_paused) changed_.notify_all();
  for (const auto& job : jobs) {
    backlog_ -= job->memory_cost;
    job->complete();
  }
  after_callbacks_();
}

void Committer::work() {
  std::deque<std::unique_ptr<Job>> waiting;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] {
        return stopping_ ||
               (finished_bytes_ < kGroupBytes && !(handed_.empty() && waiting.empty()));
      });
      move_all(handed_, waiting);
    }
    if (waiting.empty()) return;

    Jobs group;
    const std::size_t bytes = commit_group(waiting, group);
    {
      const std::scoped_lock lock(mutex_);
      if (stopping_) continue;
      move_all(group, finished_);
      finished_bytes_ += bytes;
    }
    changed_.notify_all();
    post(&Committer::complete);
  }
}

// Moves at least one job from `waiting` to `group`, and returns the size of the group.
std::size_t Committer::commit_group(std::deque<std::unique_ptr<Job>>& waiting, Jobs& group) {
  std::size_t bytes = 0;
  const auto take = [&] {
    group.push_back(std::move(waiting.front()));
    waiting.pop_front();
    bytes += group.back()->memory_cost;
  };
  take();
  if (!transactions_.has_database() && group.front()->kind == Job::Kind::other) return bytes;

  const auto failure = transactions_.run([&](Tables& tables) {
    for (std::size_t next = 0; next < group.size(); ++next) {
      if (group[next]->kind == Job::Kind::insert) transactions_.require_room();
      bytes += group[next]->run(tables);
      if (next + 1 == group.size() && !waiting.empty() && bytes < kGroupBytes) take();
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
