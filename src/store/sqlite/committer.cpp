#include "store/sqlite/committer.hpp"

#include <utility>

namespace spillway::store::sqlite {
namespace {

// After this long a group takes no more jobs, so that other realms get the thread.
constexpr std::chrono::milliseconds kGroupTime{20};

WriteJob& as_write(const std::unique_ptr<Job>& job) { return static_cast<WriteJob&>(*job); }

}  // namespace

Committer::Committer(std::unique_ptr<Tables> tables, Transactions::Open open,
                     DataDirectory& directory, Post post, std::function<void()> after_callbacks)
    : transactions_(std::move(tables), std::move(open), directory),
      queue_(directory.store_resources(), directory.store_resources().writers,
             std::bind_front(&Committer::commit_group, this), std::move(post),
             std::move(after_callbacks)) {}

// Moves at least one job from `waiting` to `group`, and returns the size of the group.
std::size_t Committer::commit_group(Jobs& waiting, Jobs& group) {
  using Kind = WriteJob::Kind;
  std::size_t bytes = 0;
  const auto take = [&] {
    group.push_back(std::move(waiting.front()));
    waiting.pop_front();
    bytes += group.back()->memory_cost;
  };
  take();
  if (!transactions_.has_database() && as_write(group.front()).kind == Kind::other) return bytes;

  const auto failure = transactions_.run([&](Tables& tables) {
    const auto deadline = std::chrono::steady_clock::now() + kGroupTime;
    for (std::size_t done = 0; done < group.size();) {
      WriteJob& job = as_write(group[done++]);
      if (job.kind == Kind::insert) transactions_.require_room();
      bytes += job.run(tables);
      if (done == group.size() && !waiting.empty() && bytes < JobQueue::kGroupBytes &&
          std::chrono::steady_clock::now() < deadline) {
        take();
      }
    }
  });
  if (!failure) return bytes;
  // Retry each job except inserts on its own, because reading and deleting work on a full disk.
  for (const auto& job : group) {
    const bool again = transactions_.has_database() && as_write(job).kind != Kind::insert;
    const auto alone = [&](Tables& tables) { as_write(job).run(tables); };
    if (const auto cause = again ? transactions_.run_with_reserve(alone) : failure) {
      job->fail(*cause);
    }
  }
  return bytes;
}

}  // namespace spillway::store::sqlite
