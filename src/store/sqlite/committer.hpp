// Group commit: passes one realm's requests to the shared threads, runs those that have accumulated
// in one transaction, and runs their callbacks back on the realm's thread. Called on the realm's
// thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "base/thread_checker.hpp"
#include "store/sqlite/sqlite_store.hpp"
#include "store/sqlite/transactions.hpp"

namespace spillway::store::sqlite {

class Job {
 public:
  enum class Kind : std::uint8_t {
    insert,  // creates the database if needed, fails with its group, never uses the reserve
    define,  // like `other`, but creates the database
    other,   // skipped without a database; retried alone if its group fails
  };

  Job(Kind job_kind, std::size_t bytes) : kind(job_kind), memory_cost(bytes) {}
  virtual ~Job() = default;

  // Runs on a shared thread, possibly several times. Returns the approximate size of the result.
  virtual std::size_t run(Tables& tables) = 0;
  virtual void fail(const Failure& failure) = 0;
  // Runs the callback, on the realm's thread.
  virtual void complete() = 0;

  const Kind kind;
  const std::size_t memory_cost;
};

class Committer {
 public:
  // Without `tables`, a shared thread calls `open` when it needs them.
  Committer(std::unique_ptr<Tables> tables, Transactions::Open open, DataDirectory& directory,
            Post post, std::function<void()> after_callbacks);
  ~Committer();

  void submit(std::unique_ptr<Job> job);
  void flush();
  std::size_t backlog() const { return backlog_; }
  bool is_overloaded() const { return shared_.backlog > SharedResources::kMaxBacklog; }
  bool write_failed() const { return transactions_.write_failed(); }

 private:
  using Jobs = std::deque<std::unique_ptr<Job>>;

  void post(void (Committer::*step)());
  void hand_over();
  void complete();

  // On a shared thread.
  bool work();
  std::size_t commit_group(Jobs& group);

  SharedResources& shared_;
  const Post post_;
  const std::function<void()> after_callbacks_;
  // Posted steps hold it weakly, since they may outlive this object.
  const std::shared_ptr<Committer*> self_ = std::make_shared<Committer*>(this);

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
  Transactions transactions_;
  // Last, so that it is destroyed first.
  ThreadPool::Strand strand_{shared_.threads, [this] { return work(); }};
};

}  // namespace spillway::store::sqlite
