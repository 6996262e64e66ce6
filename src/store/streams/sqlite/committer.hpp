// Group commit: carries requests to the store's thread, runs all that have gathered in one
// transaction, and brings their answers back. Its methods belong to the realm's thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "store/streams/sqlite/tables.hpp"
#include "store/streams/sqlite_store.hpp"

namespace spillway::store::streams::sqlite {

class Job {
 public:
  enum class Kind : std::uint8_t {
    insert,  // creates the database if need be, and fails with its group
    other,   // is not run without a database, and is tried again alone if its group fails
  };

  Job(Kind job_kind, std::size_t bytes) : kind(job_kind), weight(bytes) {}
  virtual ~Job() = default;

  // On the store's thread, perhaps twice. Returns about the size of the answer.
  virtual std::size_t run(Tables& tables) = 0;
  virtual void fail(const Failure& failure) = 0;
  // On the realm's thread.
  virtual void answer() = 0;

  const Kind kind;
  const std::size_t weight;
};

class Committer {
 public:
  using Open = std::function<std::unique_ptr<Tables>()>;

  // Without `tables`, the store's thread calls `open` when it needs them.
  Committer(std::unique_ptr<Tables> tables, Open open, Post post,
            std::function<void()> after_answers);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  void submit(std::unique_ptr<Job> job);
  void flush();
  std::size_t backlog() const { return backlog_; }

 private:
  using Jobs = std::vector<std::unique_ptr<Job>>;

  void post(void (Committer::*step)());
  void hand_over();
  void answer();

  // On the store's thread.
  void work();
  std::size_t commit_group(std::deque<std::unique_ptr<Job>>& waiting, Jobs& group);
  std::optional<Failure> transact(const std::function<void()>& body);

  const Open open_;
  const Post post_;
  const std::function<void()> after_answers_;
  // Posted steps hold it weakly, since they may outlive this object.
  const std::shared_ptr<Committer*> self_ = std::make_shared<Committer*>(this);

  Jobs gathered_;  // in this turn of the realm's loop
  std::size_t backlog_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  Jobs handed_;
  Jobs finished_;
  std::size_t finished_bytes_ = 0;
  bool stopping_ = false;

  std::unique_ptr<Tables> tables_;
  std::thread thread_;  // started by the first request
};

}  // namespace spillway::store::streams::sqlite
