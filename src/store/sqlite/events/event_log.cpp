#include "store/sqlite/events/event_log.hpp"

#include <utility>

#include "base/log.hpp"
#include "store/sqlite/events/index_builder.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint64_t kBlocksPerSweep = 4;
constexpr std::uint64_t kChunksPrunedPerBlock = 256;
// A corrupt event has no time. It expires with the next good one, or if this many follow in a row.
constexpr Sequence kMaxUndated = 1000;

// When the event at `sequence` was stored. Time::max() if that cannot be told yet.
Time time_at(EventCursor& cursor, Sequence sequence, Sequence last) {
  for (Sequence next = sequence; next < sequence + kMaxUndated; ++next) {
    if (next > last) return Time::max();
    if (const auto event = cursor.at(next)) return event->time;
  }
  return Time{};
}

}  // namespace

void EventLog::configure(const std::string& stream, const Retention& retention) {
  retentions_[stream] = retention;
  trim(stream, stream_named(stream), std::nullopt);
}

AppendResult EventLog::append(const std::string& stream, const EventView& event,
                              const AppendConditions& conditions) {
  Stream& target = stream_named(stream);
  StreamHead& head = target.head;
  if (conditions.key) {
    if (const auto earlier = database_.scalar(
            "SELECT sequence FROM append_keys WHERE stream = ? AND key = ? AND time > ?", head.id,
            conditions.key, Time{event.time - kKeyWindow})) {
      return {AppendResult::Outcome::duplicate, static_cast<Sequence>(*earlier)};
    }
  }
  if (conditions.expected_last && *conditions.expected_last != head.retained.last) {
    return {AppendResult::Outcome::conflict, head.retained.last};
  }
  if (head.id == 0) head.insert(database_, stream);

  const Sequence sequence = ++head.retained.last;
  head.bytes += event.size();
  ++target.appended;
  target.changed = true;
  target.batch.add(database_, head.position(sequence), event);
  if (conditions.key) {
    database_.run("INSERT OR REPLACE INTO append_keys VALUES (?, ?, ?, ?)", head.id, conditions.key,
                  sequence, event.time);
  }
  return {AppendResult::Outcome::stored, sequence};
}

const StreamHead& EventLog::trimmed_head(const std::string& stream) {
  Stream& found = stream_named(stream);
  if (found.changed) trim(stream, found, std::nullopt);
  return found.head;
}

bool EventLog::sweep(Time now, bool may_grow) {
  bool more = database_.run(
                  "DELETE FROM append_keys WHERE (stream, key) IN "
                  "(SELECT stream, key FROM append_keys WHERE time <= ? LIMIT ?)",
                  Time{now - kKeyWindow}, step_) == step_;
  for (const auto& [name, retention] : retentions_) {
    Stream& stream = stream_named(name);
    more |= trim(name, stream, now);
    more |= maintain_index(stream, may_grow ? kBlocksPerSweep : 0);
  }
  return more;
}

Time EventLog::next_expiry() {
  Time next = Time::max();
  if (Rows key = database_.query("SELECT time FROM append_keys ORDER BY time LIMIT 1"); key.next())
    next = key.time(0) + kKeyWindow;
  for (const auto& [stream, retention] : retentions_) {
    if (!retention.max_age) continue;
    const StreamHead& current = trimmed_head(stream);
    EventCursor cursor(database_, current);
    const Time oldest = time_at(cursor, current.retained.first, current.retained.last);
    if (oldest != Time::max()) next = std::min<Time>(next, oldest + *retention.max_age);
  }
  return next;
}

void EventLog::before_commit() {
  for (auto& [name, stream] : streams_) {
    if (!stream.changed) continue;
    trim(name, stream, std::nullopt);
    const std::uint64_t appended = std::exchange(stream.appended, 0);
    if (appended > 0 && has_unindexed_block(stream.head, stream.head.retained.last))
      maintain_index(stream, 1 + appended / kBlockEvents);
    stream.head.save(database_, name);
    stream.changed = false;
  }
}

EventLog::Stream& EventLog::stream_named(const std::string& name) {
  if (const auto found = streams_.find(name); found != streams_.end()) return found->second;
  return streams_.emplace(name, Stream{StreamHead::load(database_, name)}).first->second;
}

// Stores the open batch, and applies retention; `max_age` only if `now` is given. Returns true if
// it stopped early.
bool EventLog::trim(const std::string& name, Stream& stream, std::optional<Time> now) {
  stream.batch.flush(database_);
  const auto found = retentions_.find(name);
  if (found == retentions_.end()) return false;
  const Retention& keep = found->second;
  StreamHead& head = stream.head;
  const Sequence last = head.retained.last;
  Sequence first = head.retained.first;
  std::uint64_t freed = 0;
  EventCursor cursor(database_, head);
  const auto must_go = [&] {
    const std::uint64_t events = last + 1 - first;
    return (keep.max_events && events > *keep.max_events) ||
           (keep.max_bytes && head.bytes > *keep.max_bytes + freed && events > 1) ||
           (now && keep.max_age && time_at(cursor, first, last) < *now - *keep.max_age);
  };
  const auto step_is_over = [&] {
    return first - head.retained.first >= step_ || freed >= step_ * kPageBytes;
  };
  for (; first <= last && !step_is_over() && must_go(); ++first) {
    const auto event = cursor.at(first);
    freed += event ? event->size() : cursor.size_of_corrupt(first);
  }
  if (first == head.retained.first) return false;

  const bool stopped_early = step_is_over();
  before_removal_(name, head, {head.retained.first, first - 1});
  head.retained.first = first;
  head.bytes = first > last ? 0 : head.bytes - std::min(head.bytes, freed);
  stream.changed = true;
  for (const char* sql : {"DELETE FROM batches WHERE position >= ? AND position < ?",
                          "DELETE FROM block_summaries WHERE position >= ? AND position < ?"}) {
    database_.run(sql, head.position(0), head.position(first));
  }
  return stopped_early;
}

// Does the work for up to `blocks` blocks. Returns true if there may be more.
bool EventLog::maintain_index(Stream& stream, std::uint64_t blocks) {
  StreamHead& head = stream.head;
  if (!index_is_writable_ || head.retained.last < kBlockEvents) return false;
  try {
    const auto before = head.indexed;
    std::uint64_t done = 0;
    while (done < blocks && extend_index(database_, head, head.retained.last)) ++done;
    stream.changed = stream.changed || head.indexed != before;
    const std::uint64_t limit = std::min(step_, (1 + done) * kChunksPrunedPerBlock);
    return prune_index(database_, head, limit) || (done > 0 && done == blocks);
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::damage) throw;
    // Otherwise every later append would fail here too.
    index_is_writable_ = false;
    spdlog::error("new events in {} are not indexed by topic, since {}", database_.file_name(),
                  error.what());
    throw;
  }
}

}  // namespace spillway::store::sqlite
