// An open database with all that is kept in it. One thread at a time may use it.
#pragma once

#include "store/streams/sqlite/event_log.hpp"
#include "store/streams/sqlite/queue_table.hpp"
#include "store/streams/sqlite/schedule_table.hpp"

namespace spillway::store::streams::sqlite {

class Tables {
 public:
  // Throws DatabaseError.
  explicit Tables(const std::filesystem::path& path);
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  void begin() { database.run("BEGIN"); }
  void commit();
  void roll_back();

  // True if there is more to do.
  bool sweep(Time now);

  Database database;
  EventLog events{database};
  QueueTable queues{database, events};
  ScheduleTable schedules{database};

 private:
  bool has_spare_pages();

  bool shrunk_ = false;  // in this transaction
};

}  // namespace spillway::store::streams::sqlite
