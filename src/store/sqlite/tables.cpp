#include "store/sqlite/tables.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "store/sqlite/log_buffer.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kMaxPagesMoved = 2048;
constexpr int kLogPages = 1800;

}  // namespace

Tables::Tables(const std::filesystem::path& path) : database(open_database(path)), path_(path) {
  schedules.recover();
}

void Tables::reopen() {
  if (!database.is_open()) database = reopen_database(path_);
}

void Tables::commit(bool may_grow) {
  events.before_commit();
  schedules.before_commit();
  const bool written = database.has_written();
  // Grow the file before the commit, so that a checkpoint can always empty the log.
  if (const auto size = written ? database.needed_size() : std::nullopt) {
    if (!may_grow) throw DatabaseError("the disk is full", DatabaseError::Cause::disk);
    database.grow_to(*size);
  }
  {
    const LogBuffer buffer;
    database.run("COMMIT");
  }
  queues.after_commit();
  schedules.after_commit();
  if (written || shrunk_) events.set_step(2 * events.step());
  // Only a checkpoint truncates the file.
  std::exchange(shrunk_, false) ? checkpoint() : limit_log();
}

void Tables::checkpoint() {
  const auto inside = checkpoint_gate.enter();
  database.checkpoint();
}

// It waits for a read only once the log is twice as long as it should be.
void Tables::limit_log() {
  if (database.log_pages() < kLogPages) return;
  const auto inside =
      database.log_pages() < 2 * kLogPages ? checkpoint_gate.try_enter() : checkpoint_gate.enter();
  if (inside) database.checkpoint_for_reuse();
}

void Tables::roll_back() {
  database.roll_back();
  events.after_rollback();
  queues.after_rollback();
  schedules.after_rollback();
  shrunk_ = false;
  // This frees space if it was the log that could not grow.
  checkpoint();
}

bool Tables::sweep(Time now) {
  bool more = events.sweep(now, !saving_space_);
  more |= schedules.sweep(now, events.step());
  if (!has_spare_pages()) return more;
  const auto before = database.scalar("PRAGMA page_count");
  database.run_script(
      fmt::format("PRAGMA incremental_vacuum({})", std::min(events.step(), kMaxPagesMoved)));
  shrunk_ = database.scalar("PRAGMA page_count") < before;
  return more || (shrunk_ && has_spare_pages());
}

std::optional<Time> Tables::next_expiry() {
  const Time next = std::min(events.next_expiry(), schedules.next_expiry());
  return next == Time::max() ? std::nullopt : std::optional(next);
}

void Tables::save_space() {
  events.set_step(EventLog::kMinStep);
  saving_space_ = true;
}

// While the disk has space, a few free pages are kept for appends to reuse.
bool Tables::has_spare_pages() {
  const std::uint64_t spare = database.count("PRAGMA freelist_count");
  if (saving_space_) return spare > 0;
  return spare > 64 && spare > database.count("PRAGMA page_count") / 10;
}

}  // namespace spillway::store::sqlite
