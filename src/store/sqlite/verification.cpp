#include "store/sqlite/verification.hpp"

#include "base/log.hpp"
#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/events/block_summary.hpp"
#include "store/sqlite/events/index_run.hpp"
#include "store/sqlite/queue_row.hpp"
#include "store/sqlite/schedule_table.hpp"

namespace spillway::store {
namespace sqlite {
namespace {

constexpr std::size_t kMaxListedFaults = 100;

class Verifier {
 public:
  Verification run(const std::filesystem::path& path) {
    despite_damage([&] {
      database_ = open_beside_router(path);
      database_->wait_for_locks(kLockTimeout);
      database_->begin();
      result_.version = readable_version(*database_);
    });
    if (result_.version == 0) return result_;
    despite_damage([&] { check_structure(); });
    despite_damage([&] { count_records(); });
    if (result_.version == 1) return result_;
    despite_damage([&] {
      for (const std::string& stream : StreamHead::names(*database_))
        despite_damage([&] { check_stream(stream); });
    });
    despite_damage([&] {
      for (Rows rows = database_->query("SELECT * FROM queues"); rows.next();)
        despite_damage([&] { QueueRow::checked_in(rows); });
    });
    despite_damage([&] {
      for (Rows rows = database_->query("SELECT * FROM schedules"); rows.next();) {
        if (!ScheduleTable::is_intact(rows))
          add(fmt::format("schedule {} is corrupt", rows.count(1)));
      }
    });
    return result_;
  }

 private:
  // Opening it as immutable needs no file beside it, and is safe where no router can write either.
  static Database open_beside_router(const std::filesystem::path& path) {
    try {
      Database database(path, Database::Access::read_shared);
      database.scalar("PRAGMA application_id");
      return database;
    } catch (const DatabaseError&) {
      return Database(path, Database::Access::read);
    }
  }

  template <class Check>
  void despite_damage(Check check) {
    try {
      check();
    } catch (const DatabaseError& error) {
      if (error.cause() != DatabaseError::Cause::damage) throw;
      add(error.what());
    }
  }

  void add(std::string fault) {
    if (++result_.fault_count <= kMaxListedFaults) result_.faults.push_back(std::move(fault));
  }

  void check_structure() {
    for (Rows rows = database_->query("PRAGMA integrity_check(10)"); rows.next();) {
      if (rows.bytes(0) != "ok") add("its structure is damaged: " + quote(rows.bytes(0)));
    }
  }

  void count_records() {
    result_.streams = database_->count("SELECT count(*) FROM streams");
    result_.events = database_->count("SELECT total(last + 1 - first) FROM streams");
    result_.queues = database_->count("SELECT count(*) FROM queues");
    result_.schedules = database_->count("SELECT count(*) FROM schedules");
  }

  void check_stream(const std::string& stream) {
    const StreamHead head = StreamHead::load(*database_, stream);
    if (head.id == 0) throw DamagedRecord("the name of stream " + quote(stream));
    const auto report = [&](SequenceRange range, std::string_view what) {
      add(fmt::format("stream {}: {} {}", quote(stream), what,
                      range.first == range.last
                          ? fmt::format("event {}", range.first)
                          : fmt::format("events {} to {}", range.first, range.last)));
    };
    const auto [first, last] = head.retained;
    EventCursor cursor(*database_, head);
    for (Sequence next = first; next <= last; ++next) {
      const Sequence begin = next;
      while (next <= last && !cursor.at(next)) ++next;
      if (next > begin) report({begin, next - 1}, "corrupt");
    }
    for (Sequence next = first; next <= head.indexed[0];) {
      const SequenceRange block = IndexRun::containing(head, 0, next).range;
      if (!BlockSummary::load(*database_, head.position(block.last)))
        report(block, "damaged summary of");
      next = block.last + 1;
    }
    for (auto run = IndexRun::best_for(head, first); run;
         run = IndexRun::best_for(head, run->range.last + 1)) {
      if (!is_whole(*run)) report(run->range, "damaged topic index of");
    }
  }

  bool is_whole(IndexRun run) {
    ChunkReader chunk(run);
    for (std::string key; chunk.load(*database_, key); key = chunk.next_key()) {
      if (chunk.is_last_chunk()) return true;
    }
    return false;
  }

  std::optional<Database> database_;
  Verification result_;
};

}  // namespace
}  // namespace sqlite

Expected<Verification> verify_database(const std::filesystem::path& path) {
  try {
    return sqlite::Verifier().run(path);
  } catch (const std::runtime_error& error) {
    return Failure{error.what()};
  }
}

}  // namespace spillway::store
