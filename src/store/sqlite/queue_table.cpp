#include "store/sqlite/queue_table.hpp"

#include "store/queue_rules.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {
namespace {

std::vector<Grant> grants_in(Rows rows, std::size_t count) {
  std::vector<Grant> grants;
  while (grants.size() < count && rows.next()) grants.push_back({rows.count(0), rows.count(1)});
  return grants;
}

// One queue's rows, for the length of a request.
class StoredQueue final : public QueueRules {
 public:
  static std::optional<StoredQueue> find(Database& database, StageCounts& counts,
                                         const QueueName& name) {
    Rows row = database.query(
        "SELECT id, ack_timeout_ms, max_attempts, cursor, missed, topic, match FROM queues "
        "WHERE stream = ? AND name = ?",
        name.stream, name.queue);
    return row.next() ? std::optional(StoredQueue(database, counts, row)) : std::nullopt;
  }

  // Writes nothing if nothing has changed, so that a poll needs no sync.
  void save() {
    if (std::exchange(saved_, {cursor_, missed_}) == std::pair(cursor_, missed_)) return;
    database_.run("UPDATE queues SET cursor = ?, missed = ? WHERE id = ?", cursor_, missed_, id_);
  }
  void skip_to(Sequence sequence) { cursor_ = std::max(cursor_, sequence); }
  void set(Sequence sequence, const Item& item) override {
    uncount(sequence);
    if (std::uint64_t* count = known_count(item.stage)) ++*count;
    database_.run("INSERT OR REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?)", id_, sequence,
                  item.attempts, item.stage, item.due);
  }

 private:
  StoredQueue(Database& database, StageCounts& counts, const Rows& row)
      : QueueRules(row.count(0), {std::chrono::milliseconds{row.integer(1)}, row.count(2)},
                   row.count(3), row.count(4)),
        database_(database),
        counts_(counts) {
    if (!row.is_null(5))
      settings_.filter = {std::string(row.bytes(5)), static_cast<wamp::Match>(row.count(6))};
  }

  std::uint64_t* known_count(Stage stage) const {
    const auto found = counts_.find(id_);
    return found == counts_.end() ? nullptr : &found->second.at(number(stage));
  }
  void uncount(Sequence sequence) {
    const auto item = counts_.contains(id_) ? get(sequence) : std::nullopt;
    if (item) --*known_count(item->stage);
  }

  std::optional<Item> get(Sequence sequence) const override {
    Rows row = database_.query(
        "SELECT state, attempts, due FROM unfinished WHERE queue = ? AND sequence = ?", id_,
        sequence);
    if (!row.next()) return std::nullopt;
    return Item{static_cast<Stage>(row.count(0)), row.count(1), row.time(2)};
  }
  void erase(Sequence sequence) override {
    uncount(sequence);
    database_.run("DELETE FROM unfinished WHERE queue = ? AND sequence = ?", id_, sequence);
  }
  std::uint64_t erase_unleased_through(Sequence last) override {
    std::uint64_t total = 0;
    for (const Stage stage : {Stage::waiting, Stage::dead}) {
      // The plus keeps SQLite from using the index by state, which would visit every item.
      const std::uint64_t erased =
          database_.run("DELETE FROM unfinished WHERE queue = ? AND sequence <= ? AND +state = ?",
                        id_, last, stage);
      if (std::uint64_t* count = known_count(stage)) *count -= erased;
      total += erased;
    }
    return total;
  }
  std::uint64_t count_at(Stage stage) const override {
    if (const auto [entry, is_new] = counts_.try_emplace(id_); is_new) {
      for (const Stage each : {Stage::waiting, Stage::leased, Stage::dead}) {
        entry->second.at(number(each)) = database_.count(
            "SELECT count(*) FROM unfinished WHERE queue = ? AND state = ?", id_, each);
      }
    }
    return *known_count(stage);
  }
  std::vector<Grant> waiting(Time until, std::size_t count) const override {
    return grants_in(
        database_.query("SELECT sequence, attempts FROM unfinished WHERE queue = ? AND state = ? "
                        "AND due <= ? ORDER BY due, sequence",
                        id_, Stage::waiting, until),
        count);
  }
  std::optional<Time> first_due() const override {
    const auto due = database_.scalar(
        "SELECT min(due) FROM unfinished WHERE queue = ? AND state = ?", id_, Stage::waiting);
    return due ? std::optional(Time{Time::duration{*due}}) : std::nullopt;
  }

  Database& database_;
  StageCounts& counts_;
  std::pair<Sequence, std::uint64_t> saved_{cursor_, missed_};
};

std::optional<StoredQueue> find_caught_up(Database& database, StageCounts& counts, EventLog& events,
                                          const QueueName& name) {
  auto queue = StoredQueue::find(database, counts, name);
  if (!queue) return queue;
  queue->catch_up(events.retained(name.stream));
  queue->save();
  return queue;
}

// Loads as many events as `bytes` allows, with one read for each run of consecutive sequences.
std::vector<Lease> load(EventLog& events, const std::string& stream,
                        const std::vector<Grant>& grants, std::size_t bytes) {
  std::vector<Lease> leases;
  for (std::size_t begin = 0, end = 1; begin < grants.size() && bytes > 0; begin = end++) {
    while (end < grants.size() && grants[end].sequence == grants[end - 1].sequence + 1) ++end;
    const SequenceRange run{grants[begin].sequence, grants[end - 1].sequence};
    for (Event& event : events.read(stream, {run, {end - begin, bytes}}).events) {
      bytes -= std::min(bytes, event.size());
      const std::uint64_t attempt = grants[begin + event.sequence - run.first].attempt;
      leases.push_back({std::move(event), attempt});
    }
  }
  return leases;
}

}  // namespace

void QueueTable::recover() {
  database_.run(
      "UPDATE unfinished SET state = ? WHERE queue IN (SELECT id FROM queues) AND state = ?",
      QueueRules::Stage::waiting, QueueRules::Stage::leased);
}

std::optional<QueueSettings> QueueTable::open(const QueueName& name,
                                              const QueueSettings& settings) {
  if (const auto queue = StoredQueue::find(database_, counts_, name)) return queue->settings();
  const auto queues = database_.count("SELECT count(*) FROM queues WHERE stream = ?", name.stream);
  if (queues >= kMaxQueues) return std::nullopt;
  const SequenceRange retained = events_.retained(name.stream);
  const Sequence cursor =
      settings.after == kNow ? retained.last : std::max(settings.after, retained.first - 1);
  const auto& filter = settings.filter;
  database_.run("INSERT INTO queues VALUES (NULL, ?, ?, ?, ?, ?, 0, ?, ?)", name.stream, name.queue,
                settings.ack_timeout.count(), settings.max_attempts, cursor,
                filter ? std::optional(std::string_view(filter->topic)) : std::nullopt,
                filter ? filter->match : wamp::Match::exact);
  return find(name);
}

std::optional<QueueSettings> QueueTable::find(const QueueName& name) {
  const auto queue = StoredQueue::find(database_, counts_, name);
  return queue ? std::optional(queue->settings()) : std::nullopt;
}

bool QueueTable::remove(const QueueName& name) {
  const auto queue = StoredQueue::find(database_, counts_, name);
  if (!queue) return false;
  database_.run("DELETE FROM unfinished WHERE queue = ?", queue->id());
  database_.run("DELETE FROM queues WHERE id = ?", queue->id());
  counts_.erase(queue->id());
  return true;
}

std::vector<std::string> QueueTable::names(const std::string& stream) {
  std::vector<std::string> found;
  Rows rows = database_.query("SELECT name FROM queues WHERE stream = ? ORDER BY name", stream);
  while (rows.next()) found.emplace_back(rows.bytes(0));
  return found;
}

FetchResult QueueTable::fetch(const QueueName& name, BatchLimit limit, Time now) {
  auto queue = find_caught_up(database_, counts_, events_, name);
  if (!queue) return {};
  const SequenceRange retained = events_.retained(name.stream);
  const auto skew = clock_skew(database_);
  const auto& filter = queue->settings().filter;
  auto grants = queue->available(limit.count, filter ? SequenceRange{} : retained, now, skew);
  if (filter) {
    const Query query{
        {queue->cursor() + 1, kMaxId}, {limit.count - grants.size(), SIZE_MAX}, false, filter};
    for (const Event& event : events_.read(name.stream, query).events)
      grants.push_back({event.sequence, 1});
  }
  FetchResult fetched{load(events_, name.stream, grants, limit.bytes), queue->take_missed()};
  if (fetched.leases.size() == grants.size() && grants.size() < limit.count)
    queue->skip_to(retained.last);
  for (const auto& [event, attempt] : fetched.leases)
    queue->set(event.sequence, queue->lease({event.sequence, attempt}));
  queue->save();
  fetched.next = queue->next(retained, skew);
  return fetched;
}

void QueueTable::settle(const QueueName& name, const std::vector<Settlement>& settlements) {
  auto queue = StoredQueue::find(database_, counts_, name);
  if (!queue) return;
  for (const Settlement& one : settlements)
    queue->settle(one, one.due != Time{} ? clock_skew(database_) : Time::duration{});
}

std::optional<QueueStats> QueueTable::stats(const QueueName& name) {
  const auto queue = find_caught_up(database_, counts_, events_, name);
  if (!queue) return std::nullopt;
  const auto& filter = queue->settings().filter;
  if (!filter) return queue->stats(events_.retained(name.stream));
  QueueStats stats = queue->stats({});
  const Query query{{queue->cursor() + 1, kMaxId}, {SIZE_MAX, SIZE_MAX}, false, filter};
  stats.pending += events_.read(name.stream, query).events.size();
  return stats;
}

std::optional<std::vector<Lease>> QueueTable::dead(const QueueName& name, Sequence after,
                                                   BatchLimit limit) {
  const auto queue = find_caught_up(database_, counts_, events_, name);
  if (!queue) return std::nullopt;
  const auto grants = grants_in(
      database_.query("SELECT sequence, attempts FROM unfinished WHERE queue = ? AND state = ? "
                      "AND due = 0 AND sequence > ? ORDER BY sequence",
                      queue->id(), QueueRules::Stage::dead, after),
      limit.count);
  return load(events_, name.stream, grants, limit.bytes);
}

bool QueueTable::settle_dead(const QueueName& name, Sequence sequence, bool requeue) {
  auto queue = find_caught_up(database_, counts_, events_, name);
  return queue && queue->settle_dead(sequence, requeue);
}

}  // namespace spillway::store::sqlite
