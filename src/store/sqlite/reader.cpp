#include "store/sqlite/reader.hpp"

#include <utility>

#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kStepsPerSlice = 256;  // about a millisecond
// How long new requests may run before a long search gets its next slice.
constexpr std::chrono::milliseconds kNewRequestTime{2};

}  // namespace

Reader::Reader(std::filesystem::path path, const Transactions& writer, DataDirectory& directory,
               Post post)
    : path_(std::move(path)),
      writer_(writer),
      reserve_(directory.disk_reserve()),
      connection_{directory.store_resources().databases},
      queue_(directory.store_resources(), directory.store_resources().readers,
             std::bind_front(&Reader::run_group, this), std::move(post), [] {}) {}

std::size_t Reader::run_group(Jobs& waiting, Jobs& done) {
  auto& [open_databases, entry, database] = connection_;
  open_databases.check_out(entry);
  std::size_t bytes = begun_.empty() ? 0 : run_slice(begun_, done);
  const auto deadline = std::chrono::steady_clock::now() + kNewRequestTime;
  while (!waiting.empty() && bytes < JobQueue::kGroupBytes &&
         std::chrono::steady_clock::now() < deadline) {
    bytes += run_slice(waiting, done);
  }
  if (database) open_databases.check_in(entry, *database);
  return bytes;
}

// Advances the first job of `from`, and returns its size if that finished it.
std::size_t Reader::run_slice(Jobs& from, Jobs& done) {
  std::unique_ptr<Job> job = std::move(from.front());
  from.pop_front();
  const auto result_bytes = advance(static_cast<ReadJob&>(*job));
  const std::size_t bytes = result_bytes ? *result_bytes + job->memory_cost : 0;
  (result_bytes ? done : begun_).push_back(std::move(job));
  return bytes;
}

std::optional<std::size_t> Reader::advance(ReadJob& job) {
  CheckpointGate* gate = writer_.checkpoint_gate();
  if (gate == nullptr) return 0;
  std::optional<Database>& database = connection_.database;
  try {
    if (!database || !database->is_open()) open();
    const auto inside = gate->enter();
    database->begin();
    const auto bytes = job.advance(*database, kStepsPerSlice);
    database->run("ROLLBACK");
    return bytes;
  } catch (const std::exception& error) {
    if (database) database->roll_back();
    job.fail(store_failure(error));
    return 0;
  }
}

// SQLite creates files even to read, if no other connection is open.
void Reader::open() {
  try {
    connection_.database = reopen_database(path_);
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::disk) throw;
    reserve_.lend([&](std::int64_t /*lent*/) { connection_.database = reopen_database(path_); });
  }
  connection_.database->wait_for_locks(kLockTimeout);
}

}  // namespace spillway::store::sqlite
