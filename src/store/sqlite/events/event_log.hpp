// The writing side of a database's streams: appends, keys and retention. Called on the store's
// thread, inside a transaction.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "store/sqlite/events/batches.hpp"

namespace spillway::store::sqlite {

class EventLog {
 public:
  // Gets the events that retention is about to remove, which can still be read.
  using BeforeRemoval = std::function<void(const std::string&, const StreamHead&, SequenceRange)>;

  EventLog(Database& database, BeforeRemoval before_removal)
      : database_(database), before_removal_(std::move(before_removal)) {}

  void configure(const std::string& stream, const Retention& retention);
  AppendResult append(const std::string& stream, const EventView& event,
                      const AppendConditions& conditions);
  AppendResult append(const std::string& stream, const Event& event,
                      const AppendConditions& conditions) {
    return append(stream, EventView::of(event), conditions);
  }
  // For reading the stream, with this transaction's appends. Each call may remove more events and
  // change the rows of queues, so a request calls it once, before it reads either.
  const StreamHead& trimmed_head(const std::string& stream);
  // True if there is more to do. It builds no index unless the file `may_grow`.
  bool sweep(Time now, bool may_grow);
  // Time::max() if no event or key will expire.
  Time next_expiry();

  void before_commit();
  void after_rollback() { streams_.clear(); }

  // About how many pages one deletion may touch.
  static constexpr std::uint64_t kMinStep = 32;
  static constexpr std::uint64_t kMaxStep = 20'000;  // delays appends only briefly
  std::uint64_t step() const { return step_; }
  void set_step(std::uint64_t pages) { step_ = std::min(pages, kMaxStep); }

 private:
  // A stream's cached row, which is written once per transaction.
  struct Stream {
    StreamHead head;
    BatchWriter batch;
    std::uint64_t appended = 0;  // in this transaction
    bool changed = false;
  };

  Stream& stream_named(const std::string& name);
  bool trim(const std::string& name, Stream& stream, std::optional<Time> now);
  bool maintain_index(Stream& stream, std::uint64_t blocks);

  Database& database_;
  const BeforeRemoval before_removal_;
  std::map<std::string, Retention> retentions_;
  std::map<std::string, Stream> streams_;
  std::uint64_t step_ = kMaxStep;
  bool index_is_writable_ = true;
};

}  // namespace spillway::store::sqlite
