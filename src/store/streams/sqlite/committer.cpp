#include "store/streams/sqlite/committer.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace spillway::store::streams::sqlite {
namespace {

// Of one group, requests and answers together. The thread also rests while the realm has yet to
// take this much of answers, so that reads cannot fill the memory.
constexpr std::size_t kGroupBytes = std::size_t{4} << 20;

template <class From, class To>
void move_all(From& from, To& to) {
  std::move(from.begin(), from.end(), std::back_inserter(to));
  from.clear();
}

}  // namespace

Committer::Committer(std::unique_ptr<Tables> tables, Open open, Post post,
                     std::function<void()> after_answers)
    : open_(std::move(open)),
      post_(std::move(post)),
      after_answers_(std::move(after_answers)),
      tables_(std::move(tables)) {}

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
  if (gathered_.empty()) post(&Committer::hand_over);
  backlog_ += job->weight;
  gathered_.push_back(std::move(job));
}

void Committer::flush() {
  while (backlog_ > 0) {
    hand_over();
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !finished_.empty(); });
    }
    answer();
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

void Committer::answer() {
  Jobs jobs;
  bool was_resting = false;
  {
    const std::scoped_lock lock(mutex_);
    jobs.swap(finished_);
    was_resting = std::exchange(finished_bytes_, 0) >= kGroupBytes;
  }
  if (was_resting) changed_.notify_all();
  for (const auto& job : jobs) {
    backlog_ -= job->weight;
    job->answer();
  }
  after_answers_();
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
    post(&Committer::answer);
  }
}

// Moves at least one job from `waiting` to `group`, and returns the size of the group.
std::size_t Committer::commit_group(std::deque<std::unique_ptr<Job>>& waiting, Jobs& group) {
  std::size_t bytes = 0;
  const auto take = [&]() -> Job& {
    group.push_back(std::move(waiting.front()));
    waiting.pop_front();
    bytes += group.back()->weight;
    return *group.back();
  };
  Job& first = take();
  if (!tables_ && first.kind != Job::Kind::insert) return bytes;

  const auto failure = transact([&] {
    for (Job* job = &first;; job = &take()) {
      const std::size_t answer_bytes = job->run(*tables_);
      bytes += answer_bytes;
      if (waiting.empty() || bytes >= kGroupBytes) return;
    }
  });
  if (!failure) return bytes;
  // Reading and deleting may well work on a disk that is full.
  for (const auto& job : group) {
    const bool again = tables_ && job->kind != Job::Kind::insert && group.size() > 1;
    if (const auto cause = again ? transact([&] { job->run(*tables_); }) : failure) {
      job->fail(*cause);
    }
  }
  return bytes;
}

std::optional<Failure> Committer::transact(const std::function<void()>& body) {
  try {
    if (!tables_) tables_ = open_();
    tables_->begin();
    body();
    tables_->commit();
    return std::nullopt;
  } catch (const std::exception& error) {
    if (tables_) tables_->roll_back();
    return Failure{std::string("the store failed: ") + error.what()};
  }
}

}  // namespace spillway::store::streams::sqlite
