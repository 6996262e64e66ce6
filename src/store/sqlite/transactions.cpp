#include "store/sqlite/transactions.hpp"

#include <utility>

#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {

using Cause = DatabaseError::Cause;

Transactions::Transactions(std::unique_ptr<Tables> tables, Open open, DataDirectory& directory)
    : open_(std::move(open)),
      reserve_(directory.disk_reserve()),
      open_databases_(directory.store_resources().databases),
      tables_(std::move(tables)),
      gate_(tables_ ? &tables_->checkpoint_gate : nullptr) {
  check_in();
}

Transactions::~Transactions() { open_databases_.check_out(entry_); }

void Transactions::check_in() {
  if (tables_) open_databases_.check_in(entry_, tables_->database);
}

std::optional<Failure> Transactions::run(const Work& work) {
  open_databases_.check_out(entry_);
  auto failure = record_outcome(attempt_with_lock_retry(work));
  check_in();
  return failure;
}

std::optional<Failure> Transactions::run_with_reserve(const Work& work) {
  open_databases_.check_out(entry_);
  auto error = attempt_with_lock_retry(work);
  if (error && error->cause() == Cause::disk && tables_) {
    reserve_.lend([&](std::int64_t lent) {
      // Space that the file takes is not returned, so half of the reserve is kept for the log.
      error = attempt(work, false, lent > DiskReserve::kBytes / 2);
      tables_->checkpoint();
    });
  }
  auto failure = record_outcome(error);
  check_in();
  return failure;
}

void Transactions::require_room() {
  if (std::exchange(inserting_, true) || reserve_.refill()) return;
  throw DatabaseError("the disk is full", Cause::disk);
}

// After one timeout the lock is not waited for again, or every queued request would wait in turn.
std::optional<DatabaseError> Transactions::attempt_with_lock_retry(const Work& work) {
  auto error = attempt(work, false, true);
  if (!error || error->cause() != Cause::lock || lock_is_stuck_) return error;
  error = attempt(work, true, true);
  lock_is_stuck_ = error && error->cause() == Cause::lock;
  return error;
}

std::optional<DatabaseError> Transactions::attempt(const Work& work, bool wait_for_lock,
                                                   bool may_grow) {
  std::optional<DatabaseError> failure;
  try {
    if (!tables_) {
      tables_ = open_();
      gate_ = &tables_->checkpoint_gate;
    }
    tables_->reopen();
    if (wait_for_lock) {
      tables_->database.begin_writing(kLockTimeout);
    } else {
      tables_->database.begin();
    }
    inserting_ = false;
    work(*tables_);
    if (tables_->database.holds_write_lock()) lock_is_stuck_ = false;
    tables_->commit(may_grow);
    return std::nullopt;
  } catch (const DatabaseError& error) {
    failure = error;
  } catch (const std::exception& error) {
    failure.emplace(error.what());
  }
  if (tables_) tables_->roll_back();
  if (tables_ && failure->cause() == Cause::disk) tables_->save_space();
  return failure;
}

std::optional<Failure> Transactions::record_outcome(const std::optional<DatabaseError>& error) {
  const bool inserting = std::exchange(inserting_, false);
  if (error) {
    if (error->cause() != Cause::lock) (inserting ? insert_failed_ : other_write_failed_) = true;
    return store_failure(*error);
  }
  if (!tables_->database.has_written()) return std::nullopt;
  other_write_failed_ = false;
  if (inserting) {
    insert_failed_ = false;
    tables_->stop_saving_space();
  }
  return std::nullopt;
}

}  // namespace spillway::store::sqlite
