// Group commit: runs the requests that have accumulated in one transaction, on a shared thread.
// Called on the realm's thread.
#pragma once

#include "store/sqlite/job_queue.hpp"
#include "store/sqlite/transactions.hpp"

namespace spillway::store::sqlite {

class WriteJob : public Job {
 public:
  enum class Kind : std::uint8_t {
    insert,  // creates the database if needed, fails with its group, never uses the reserve
    define,  // like `other`, but creates the database
    other,   // skipped without a database; retried alone if its group fails
  };

  WriteJob(Kind job_kind, std::size_t bytes) : Job(bytes), kind(job_kind) {}

  // Runs on a shared thread, possibly several times. Returns the approximate size of the result.
  virtual std::size_t run(Tables& tables) = 0;

  const Kind kind;
};

class Committer {
 public:
  // Without `tables`, a shared thread calls `open` when it needs them.
  Committer(std::unique_ptr<Tables> tables, Transactions::Open open, DataDirectory& directory,
            Post post, std::function<void()> after_callbacks);

  void submit(std::unique_ptr<WriteJob> job) { queue_.submit(std::move(job)); }
  Job* open_job() const { return queue_.open_job(); }
  void charge_open_job(std::size_t bytes) { queue_.charge_open_job(bytes); }
  void flush() { queue_.flush(); }
  std::size_t backlog() const { return queue_.backlog(); }
  const Transactions& transactions() const { return transactions_; }

 private:
  std::size_t commit_group(Jobs& waiting, Jobs& group);

  Transactions transactions_;
  JobQueue queue_;  // last, since it finishes its jobs when it is destroyed
};

}  // namespace spillway::store::sqlite
