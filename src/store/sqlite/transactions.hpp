// Runs work in a transaction, and retries after a full disk or another program's lock where that
// can help. One thread at a time may use it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/expected.hpp"
#include "store/sqlite/tables.hpp"

namespace spillway::store::sqlite {

class Transactions {
 public:
  using Open = std::function<std::unique_ptr<Tables>()>;
  using Work = std::function<void(Tables&)>;

  // Without `tables`, the first transaction calls `open`.
  Transactions(std::unique_ptr<Tables> tables, Open open, DataDirectory& directory);
  ~Transactions();

  bool has_database() const { return tables_ != nullptr; }

  // These may roll back and call `work` again.
  std::optional<Failure> run(const Work& work);
  // For work that adds no events or schedules, and may free space.
  std::optional<Failure> run_with_reserve(const Work& work);

  // `work` calls this before it adds events or schedules, which must not use the reserve. Throws if
  // the reserve cannot be refilled.
  void require_room();

  // Any thread may call these two. There is no gate until there is a database.
  CheckpointGate* checkpoint_gate() const { return gate_; }
  bool write_failed() const { return insert_failed_ || other_write_failed_ || lock_is_stuck_; }

 private:
  void check_in();
  std::optional<DatabaseError> attempt_with_lock_retry(const Work& work);
  std::optional<DatabaseError> attempt(const Work& work, bool wait_for_lock, bool may_grow);
  std::optional<Failure> record_outcome(const std::optional<DatabaseError>& error);

  const Open open_;
  DiskReserve& reserve_;
  OpenDatabases& open_databases_;
  OpenDatabases::Entry entry_;  // checked in between transactions
  std::unique_ptr<Tables> tables_;
  std::atomic<CheckpointGate*> gate_;
  bool inserting_ = false;                   // in this transaction
  std::atomic<bool> lock_is_stuck_ = false;  // from a lock timeout until the next lock
  std::atomic<bool> insert_failed_ = false;
  std::atomic<bool> other_write_failed_ = false;
};

}  // namespace spillway::store::sqlite
