// Runs a realm's reads and searches on a connection and threads of their own, so that they delay no
// write. A long search goes on in short slices, between which new requests come first. Called on
// the realm's thread.
#pragma once

#include <filesystem>
#include <optional>

#include "store/sqlite/job_queue.hpp"
#include "store/sqlite/transactions.hpp"

namespace spillway::store::sqlite {

class ReadJob : public Job {
 public:
  using Job::Job;

  // Does about `steps` rows of work, on a shared thread and in a transaction of its own. Returns
  // the approximate size of the result, or nullopt if there is more to do.
  virtual std::optional<std::size_t> advance(Database& database, std::uint64_t steps) = 0;
};

class Reader {
 public:
  // Jobs are skipped until `writer` has created the database.
  Reader(std::filesystem::path path, const Transactions& writer, DataDirectory& directory,
         Post post);

  void submit(std::unique_ptr<ReadJob> job) { queue_.submit(std::move(job)); }
  void flush() { queue_.flush(); }
  std::size_t backlog() const { return queue_.backlog(); }

 private:
  // Checked in with the open databases between groups.
  struct Connection {
    ~Connection() { open_databases.check_out(entry); }

    OpenDatabases& open_databases;
    OpenDatabases::Entry entry;
    std::optional<Database> database;
  };

  std::size_t run_group(Jobs& waiting, Jobs& done);
  std::size_t run_slice(Jobs& from, Jobs& done);
  std::optional<std::size_t> advance(ReadJob& job);
  void open();

  const std::filesystem::path path_;
  const Transactions& writer_;
  DiskReserve& reserve_;
  Connection connection_;
  Jobs begun_;
  JobQueue queue_;  // last, since it finishes its jobs when it is destroyed
};

}  // namespace spillway::store::sqlite
