#include "store/streams/sqlite/tables.hpp"

#include <utility>

#include "store/streams/sqlite/schema.hpp"

namespace spillway::store::streams::sqlite {

Tables::Tables(const std::filesystem::path& path) : database(open_database(path)) {
  queues.recover();
}

void Tables::commit() {
  events.before_commit();
  database.run("COMMIT");
  // The file is cut only by a checkpoint.
  if (std::exchange(shrunk_, false)) database.checkpoint();
}

void Tables::roll_back() {
  database.roll_back();
  events.after_rollback();
  // If the log is what has no room to grow, this makes some.
  database.checkpoint();
}

bool Tables::sweep(Time now) {
  bool more = events.sweep(now);
  more |= schedules.sweep(now);
  if (!has_spare_pages()) return more;
  const auto before = database.scalar("PRAGMA page_count");
  database.run_script("PRAGMA incremental_vacuum(2048)");
  shrunk_ = database.scalar("PRAGMA page_count") < before;
  return more || (shrunk_ && has_spare_pages());
}

// A few free pages are left for appends to use again.
bool Tables::has_spare_pages() {
  const std::int64_t spare = database.scalar("PRAGMA freelist_count").value_or(0);
  return spare > 64 && spare > database.scalar("PRAGMA page_count").value_or(0) / 10;
}

}  // namespace spillway::store::streams::sqlite
