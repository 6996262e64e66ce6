// A database and its tables. One thread at a time may use it.
#pragma once

#include "store/data_directory.hpp"
#include "store/sqlite/checkpoint_gate.hpp"
#include "store/sqlite/events/event_log.hpp"
#include "store/sqlite/queue_table.hpp"
#include "store/sqlite/schedule_table.hpp"

namespace spillway::store::sqlite {

class Tables {
 public:
  // Throws DatabaseError.
  explicit Tables(const std::filesystem::path& path);
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  // Does nothing unless the database has been closed.
  void reopen();
  // Fails if the file would have to grow and `may_grow` is false.
  void commit(bool may_grow);
  void roll_back();
  // Empties the write-ahead log, if it can.
  void checkpoint();

  // True if there is more to do.
  bool sweep(Time now);
  // When the next event or key expires.
  std::optional<Time> next_expiry();
  // Called when the disk is full. Deletion restarts in small steps, whose log fits in the reserve,
  // and every free page is returned to the file system.
  void save_space();
  void stop_saving_space() { saving_space_ = false; }

  Database database;
  CheckpointGate checkpoint_gate;  // any thread may use it
  EventLog events{database, std::bind_front(&QueueTable::before_removal, &queues)};
  QueueTable queues{database, events};
  ScheduleTable schedules{database};

 private:
  bool has_spare_pages();
  void limit_log();

  const std::filesystem::path path_;
  bool saving_space_ = false;
  bool shrunk_ = false;  // in this transaction
};

// Creates what is missing. Throws std::runtime_error, naming the file and the cause.
std::unique_ptr<Tables> open_tables(DataDirectory& directory, const std::filesystem::path& path);

}  // namespace spillway::store::sqlite
