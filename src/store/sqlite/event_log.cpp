#include "store/sqlite/event_log.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr int kSequenceBits = 48;
constexpr Sequence kSequenceMask = (Sequence{1} << kSequenceBits) - 1;
constexpr std::uint64_t kMaxStreams = (1U << (63 - kSequenceBits)) - 1;

// Publication ids are random, so an index on them would cost each append an extra page write.
// Instead, each block of events has a one-page summary, and those are searched newest first.
constexpr Sequence kBlock = 500;

constexpr std::uint64_t kPageBytes = 4096;

void append_id(std::string& bytes, std::uint64_t id) {
  for (int shift = 0; shift < 64; shift += 8) bytes.push_back(static_cast<char>(id >> shift));
}

}  // namespace

std::uint64_t EventLog::Head::position(Sequence sequence) const {
  return id << kSequenceBits | std::min(sequence, kSequenceMask);
}

void EventLog::configure(const std::string& stream, const Retention& retention) {
  retentions_[stream] = retention;
  trim(stream, head_of(stream), std::nullopt);
}

AppendResult EventLog::append(const std::string& stream, const Event& event,
                              const AppendConditions& conditions) {
  Head& head = head_of(stream);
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
  if (head.id == 0) {
    database_.run("INSERT INTO streams VALUES (NULL, ?, 1, 0, 0)", stream);
    head.id = database_.count("SELECT last_insert_rowid()");
    if (head.id > kMaxStreams) throw DatabaseError("it has held too many streams");
  }

  const Sequence sequence = ++head.retained.last;
  head.bytes += event.size();
  head.changed = true;
  database_.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", head.position(sequence),
                event.publication, event.time, event.size(), event.topic, Blob{event.attributes},
                event.payload);
  if (conditions.key) {
    database_.run("INSERT OR REPLACE INTO append_keys VALUES (?, ?, ?, ?)", head.id, conditions.key,
                  sequence, event.time);
  }
  if (sequence % kBlock == 0) summarise_block(head);
  return {AppendResult::Outcome::stored, sequence};
}

SequenceRange EventLog::retained(const std::string& stream) {
  return trimmed_head_of(stream).retained;
}

Page EventLog::read(const std::string& stream, const Query& query) {
  const Head& head = trimmed_head_of(stream);
  Page page{{}, head.retained};
  Rows rows = database_.query(
      query.reverse ? "SELECT * FROM events WHERE position BETWEEN ? AND ? ORDER BY position DESC"
                    : "SELECT * FROM events WHERE position BETWEEN ? AND ? ORDER BY position",
      head.position(query.range.first), head.position(query.range.last));
  for (std::size_t bytes = 0;
       page.events.size() < query.limit.count && bytes < query.limit.bytes && rows.next();) {
    if (query.filter && !query.filter->matches(rows.bytes(4))) continue;
    page.events.push_back({rows.count(0) & kSequenceMask, PublicationId{rows.count(1)},
                           rows.time(2), std::string(rows.bytes(4)), rows.payload(6),
                           std::string(rows.bytes(5))});
    bytes += page.events.back().size();
  }
  return page;
}

LocateResult EventLog::locate(const std::string& stream, PublicationId publication) {
  const Head& head = trimmed_head_of(stream);
  LocateResult located{.retained = head.retained};
  const auto search_block = [&](Sequence last) {
    Rows rows = database_.query(
        "SELECT position, time FROM events WHERE position > ? AND position <= ? AND publication = "
        "?",
        head.position(last - std::min(last, kBlock)), head.position(last), publication);
    if (rows.next()) located = {rows.count(0) & kSequenceMask, rows.time(1), head.retained};
    return located.sequence.has_value();
  };
  if (search_block(head.retained.last)) return located;

  std::string id;
  append_id(id, number(publication));
  Rows blocks = database_.query(
      "SELECT position FROM blocks WHERE position BETWEEN ? AND ? AND instr(publications, ?) "
      "ORDER BY position DESC",
      head.position(head.retained.first), head.position(head.retained.last), Blob{id});
  while (blocks.next() && !search_block(blocks.count(0) & kSequenceMask)) continue;
  return located;
}

SequenceRange EventLog::range_for_time(const std::string& stream, Time from, Time until) {
  const Head& head = trimmed_head_of(stream);
  const Sequence summarised = head.retained.last - head.retained.last % kBlock;
  SequenceRange range{summarised + 1, 0};
  Rows blocks = database_.query(
      "SELECT min(position), max(position) FROM blocks "
      "WHERE position BETWEEN ? AND ? AND latest >= ? AND earliest <= ?",
      head.position(head.retained.first), head.position(summarised), from, until);
  if (blocks.next() && !blocks.is_null(0)) {
    range = {(blocks.count(0) & kSequenceMask) - kBlock + 1, blocks.count(1) & kSequenceMask};
  }
  if (database_.scalar(
          "SELECT 1 FROM events WHERE position > ? AND position <= ? AND time BETWEEN ? AND ?",
          head.position(summarised), head.position(head.retained.last), from, until)) {
    range.last = head.retained.last;
  }
  return range;
}

bool EventLog::sweep(Time now) {
  bool more = database_.run(
                  "DELETE FROM append_keys WHERE (stream, key) IN "
                  "(SELECT stream, key FROM append_keys WHERE time <= ? LIMIT ?)",
                  Time{now - kKeyWindow}, step_) == step_;
  for (const auto& [stream, retention] : retentions_) more |= trim(stream, head_of(stream), now);
  return more;
}

Time EventLog::next_expiry() {
  Time next = Time::max();
  if (Rows key = database_.query("SELECT time FROM append_keys ORDER BY time LIMIT 1"); key.next())
    next = key.time(0) + kKeyWindow;
  for (const auto& [stream, retention] : retentions_) {
    if (!retention.max_age) continue;
    const Head& head = head_of(stream);
    Rows oldest = database_.query("SELECT time FROM events WHERE position = ?",
                                  head.position(head.retained.first));
    if (oldest.next()) next = std::min<Time>(next, oldest.time(0) + *retention.max_age);
  }
  return next;
}

void EventLog::before_commit() {
  for (auto& [stream, head] : heads_) {
    if (!head.changed) continue;
    trim(stream, head, std::nullopt);
    database_.run("UPDATE streams SET first = ?, last = ?, bytes = ? WHERE id = ?",
                  head.retained.first, head.retained.last, head.bytes, head.id);
    head.changed = false;
  }
}

EventLog::Head& EventLog::head_of(const std::string& stream) {
  if (const auto found = heads_.find(stream); found != heads_.end()) return found->second;
  Head head;
  Rows row = database_.query("SELECT id, first, last, bytes FROM streams WHERE name = ?", stream);
  if (row.next()) head = {row.count(0), {row.count(1), row.count(2)}, row.count(3)};
  return heads_[stream] = head;
}

EventLog::Head& EventLog::trimmed_head_of(const std::string& stream) {
  Head& head = head_of(stream);
  if (head.changed) trim(stream, head, std::nullopt);
  return head;
}

// Applies retention; `max_age` only if `now` is given. Returns true if it stopped early.
bool EventLog::trim(const std::string& stream, Head& head, std::optional<Time> now) {
  const auto found = retentions_.find(stream);
  if (found == retentions_.end()) return false;
  const Retention& keep = found->second;
  const Time oldest = now && keep.max_age ? *now - *keep.max_age : Time::min();
  const auto too_much = [&] {
    const std::uint64_t events = head.retained.last + 1 - head.retained.first;
    return (keep.max_events && events > *keep.max_events) ||
           (keep.max_bytes && head.bytes > *keep.max_bytes && events > 1);
  };
  if (oldest == Time::min() && !too_much()) return false;

  std::uint64_t removed = 0;
  const std::uint64_t bytes_before = head.bytes;
  const auto step_is_over = [&] {
    return removed == step_ || bytes_before - head.bytes >= step_ * kPageBytes;
  };
  for (Rows rows = database_.query(
           "SELECT time, size FROM events WHERE position BETWEEN ? AND ? ORDER BY position",
           head.position(head.retained.first), head.position(head.retained.last));
       !step_is_over() && rows.next() && (too_much() || rows.time(0) < oldest); ++removed) {
    ++head.retained.first;
    head.bytes -= rows.count(1);
  }
  if (removed == 0) return false;
  head.changed = true;
  for (const char* sql : {"DELETE FROM events WHERE position >= ? AND position < ?",
                          "DELETE FROM blocks WHERE position >= ? AND position < ?"}) {
    database_.run(sql, head.position(0), head.position(head.retained.first));
  }
  return step_is_over();
}

void EventLog::summarise_block(const Head& head) {
  std::string ids;
  Time earliest = Time::max();
  Time latest = Time::min();
  for (Rows rows = database_.query(
           "SELECT publication, time FROM events WHERE position > ? AND position <= ?",
           head.position(head.retained.last - kBlock), head.position(head.retained.last));
       rows.next();) {
    append_id(ids, rows.count(0));
    earliest = std::min(earliest, rows.time(1));
    latest = std::max(latest, rows.time(1));
  }
  database_.run("INSERT INTO blocks VALUES (?, ?, ?, ?)", head.position(head.retained.last),
                earliest, latest, Blob{ids});
}

}  // namespace spillway::store::sqlite
