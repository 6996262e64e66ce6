#include "store/streams/sqlite/queue_table.hpp"

#include <algorithm>

#include "store/streams/sqlite/schema.hpp"

namespace spillway::store::streams::sqlite {
namespace {

enum class State : std::uint8_t { waiting = 0, leased = 1, dead = 2 };

}  // namespace

void QueueTable::recover() {
  database_.run(
      "UPDATE unfinished SET state = ? WHERE queue IN (SELECT id FROM queues) AND state = ?",
      State::waiting, State::leased);
}

std::optional<QueueSettings> QueueTable::open(const QueueName& name,
                                              const QueueSettings& settings) {
  if (const auto queue = find(name)) return queue->settings;
  if (database_.scalar("SELECT count(*) >= ? FROM queues WHERE stream = ?", kMaxQueues,
                       name.stream) == 1) {
    return std::nullopt;
  }
  database_.run("INSERT INTO queues VALUES (NULL, ?, ?, ?, ?, ?, 0)", name.stream, name.queue,
                settings.ack_timeout.count(), settings.max_attempts,
                events_.held(name.stream).first - 1);
  return settings;
}

bool QueueTable::remove(const QueueName& name) {
  const auto queue = find(name);
  if (!queue) return false;
  database_.run("DELETE FROM unfinished WHERE queue = ?", queue->id);
  database_.run("DELETE FROM queues WHERE id = ?", queue->id);
  return true;
}

std::vector<std::string> QueueTable::names(const std::string& stream) {
  std::vector<std::string> found;
  Rows rows = database_.query("SELECT name FROM queues WHERE stream = ? ORDER BY name", stream);
  while (rows.next()) found.emplace_back(rows.bytes(0));
  return found;
}

Fetched QueueTable::fetch(const QueueName& name, Portion most, Time now) {
  auto queue = find_caught_up(name);
  if (!queue) return {};
  const auto skew = clock_skew(database_);
  Fetched fetched{.missed = std::exchange(queue->missed, 0)};
  fetched.leases = load(name.stream,
                        database_.query("SELECT sequence, attempts + 1 FROM unfinished WHERE queue "
                                        "= ? AND state = ? AND due <= ? ORDER BY due, sequence",
                                        queue->id, State::waiting, now - skew),
                        most);
  Page fresh = events_.read(name.stream, {{queue->cursor + 1, kMaxId}, most});
  for (Event& event : fresh.events) {
    queue->cursor = event.sequence;
    fetched.leases.push_back({std::move(event), 1});
  }
  for (const Lease& lease : fetched.leases) {
    database_.run("INSERT OR REPLACE INTO unfinished VALUES (?, ?, ?, ?, 0)", queue->id,
                  lease.event.sequence, lease.attempt, State::leased);
  }
  if (!fresh.events.empty() || fetched.missed > 0) save(*queue);

  if (queue->cursor < fresh.held.last) {
    fetched.next = now;
  } else if (const auto due =
                 database_.scalar("SELECT min(due) FROM unfinished WHERE queue = ? AND state = ?",
                                  queue->id, State::waiting)) {
    fetched.next = Time{Time::duration{*due}} + skew;
  }
  return fetched;
}

void QueueTable::settle(const QueueName& name, const std::vector<Settlement>& settlements) {
  using Kind = Settlement::Kind;
  const auto queue = find(name);
  if (!queue) return;
  for (const auto& [sequence, kind, due] : settlements) {
    const auto attempts = database_.scalar(
        "SELECT attempts FROM unfinished WHERE queue = ? AND sequence = ? AND state = ?", queue->id,
        sequence, State::leased);
    if (!attempts || kind == Kind::touch) continue;
    if (kind == Kind::finish) {
      database_.run("DELETE FROM unfinished WHERE queue = ? AND sequence = ?", queue->id, sequence);
      continue;
    }
    const bool spent = static_cast<std::uint64_t>(*attempts) >= queue->settings.max_attempts;
    const bool dies = kind == Kind::bury || (kind == Kind::retry && spent);
    const bool waits = kind == Kind::retry && !dies && due != Time{};
    database_.run(
        "UPDATE unfinished SET state = ?, attempts = ?, due = ? WHERE queue = ? AND sequence = ?",
        dies ? State::dead : State::waiting, kind == Kind::unsent ? *attempts - 1 : *attempts,
        waits ? due - clock_skew(database_) : Time{}, queue->id, sequence);
  }
}

std::optional<QueueStats> QueueTable::stats(const QueueName& name) {
  const auto queue = find_caught_up(name);
  if (!queue) return std::nullopt;
  const auto count = [&](State state) {
    return static_cast<std::uint64_t>(
        database_
            .scalar("SELECT count(*) FROM unfinished WHERE queue = ? AND state = ?", queue->id,
                    state)
            .value_or(0));
  };
  return QueueStats{events_.held(name.stream).last - queue->cursor + count(State::waiting),
                    count(State::leased), count(State::dead)};
}

std::optional<std::vector<Lease>> QueueTable::dead(const QueueName& name, Sequence after,
                                                   Portion most) {
  const auto queue = find_caught_up(name);
  if (!queue) return std::nullopt;
  return load(name.stream,
              database_.query("SELECT sequence, attempts FROM unfinished WHERE queue = ? AND "
                              "state = ? AND due = 0 AND sequence > ? ORDER BY sequence",
                              queue->id, State::dead, after),
              most);
}

bool QueueTable::settle_dead(const QueueName& name, Sequence sequence, bool requeue) {
  const auto queue = find_caught_up(name);
  if (!queue) return false;
  if (requeue) {
    return database_.run(
               "UPDATE unfinished SET state = ?, attempts = 0 "
               "WHERE queue = ? AND sequence = ? AND state = ?",
               State::waiting, queue->id, sequence, State::dead) > 0;
  }
  return database_.run("DELETE FROM unfinished WHERE queue = ? AND sequence = ? AND state = ?",
                       queue->id, sequence, State::dead) > 0;
}

std::optional<QueueTable::Queue> QueueTable::find(const QueueName& name) {
  Rows row = database_.query(
      "SELECT id, ack_timeout_ms, max_attempts, cursor, missed FROM queues "
      "WHERE stream = ? AND name = ?",
      name.stream, name.queue);
  if (!row.next()) return std::nullopt;
  return Queue{row.count(0),
               {std::chrono::milliseconds{row.integer(1)}, row.count(2)},
               row.count(3),
               row.count(4)};
}

std::optional<QueueTable::Queue> QueueTable::find_caught_up(const QueueName& name) {
  auto queue = find(name);
  if (!queue) return std::nullopt;
  const Sequence gone = events_.held(name.stream).first - 1;
  // A leased event is in a member's hands, and may yet be finished.
  const std::uint64_t missed =
      gone - std::min(gone, queue->cursor) +
      database_.run("DELETE FROM unfinished WHERE queue = ? AND sequence <= ? AND state != ?",
                    queue->id, gone, State::leased);
  if (missed == 0) return queue;
  queue->missed += missed;
  queue->cursor = std::max(queue->cursor, gone);
  save(*queue);
  return queue;
}

void QueueTable::save(const Queue& queue) {
  database_.run("UPDATE queues SET cursor = ?, missed = ? WHERE id = ?", queue.cursor, queue.missed,
                queue.id);
}

std::vector<Lease> QueueTable::load(const std::string& stream, Rows rows, Portion& most) {
  std::vector<Lease> leases;
  while (most.count > 0 && most.bytes > 0 && rows.next()) {
    Page page = events_.read(stream, {{rows.count(0), rows.count(0)}, {1}});
    if (page.events.empty()) continue;  // retention has just taken it
    --most.count;
    most.bytes -= std::min(most.bytes, page.events.front().size());
    leases.push_back({std::move(page.events.front()), rows.count(1)});
  }
  return leases;
}

}  // namespace spillway::store::streams::sqlite
