#include "store/sqlite/queue_table.hpp"

#include "store/queue_rules.hpp"
#include "store/sqlite/queue_row.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {
namespace {

// How much of a search or count one request does on the writing thread: about a millisecond.
constexpr std::uint64_t kStepsPerQueueRequest = 256;

std::vector<Grant> grants_in(Rows rows, std::size_t count) {
  std::vector<Grant> grants;
  while (grants.size() < count && rows.next()) grants.push_back({rows.count(0), rows.count(1)});
  return grants;
}

// Loads as many events as `bytes` allows. One that the filter leaves out can only have been
// granted by a damaged row.
std::vector<Lease> load_events(Database& database, const StreamHead& head,
                               const std::optional<TopicFilter>& filter,
                               const std::vector<Grant>& grants, std::size_t bytes) {
  std::vector<Lease> leases;
  EventCursor cursor(database, head);
  for (const auto& [sequence, attempt] : grants) {
    if (bytes == 0) break;
    Event event = cursor.event_at(sequence);
    if (filter && !filter->matches(event.topic)) event = {.sequence = sequence, .is_corrupt = true};
    bytes -= std::min(bytes, event.size());
    leases.push_back({std::move(event), attempt});
  }
  return leases;
}

}  // namespace

// One queue's rows, for the length of a request.
class StoredQueue final : public QueueRules {
 public:
  StoredQueue(Database& database, StageCounts& counts, QueueRow row)
      : QueueRules(row.id, row.settings, row.cursor, row.missed),
        database_(database),
        counts_(counts),
        row_(std::move(row)) {}

  // Writes nothing if nothing has changed, so that a poll needs no sync.
  void save() {
    if (row_.cursor == cursor_ && row_.missed == missed_) return;
    row_.cursor = cursor_;
    row_.missed = missed_;
    row_.save(database_);
  }
  // Moves the cursor over events that are not the queue's, or are counted already.
  void skip_to(Sequence sequence) { cursor_ = std::max(cursor_, sequence); }
  void set(Sequence sequence, const Item& item) override {
    uncount(sequence);
    if (std::uint64_t* count = known_count(item.stage)) ++*count;
    database_.run("INSERT OR REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?)", id_, sequence,
                  item.attempts, item.stage, item.due);
  }

 private:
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
  QueueRow row_;  // as it is stored
};

// An earlier process's leases are released here, and not at the start, since they can be many.
std::optional<StoredQueue> QueueTable::load(const QueueName& name) {
  using Stage = QueueRules::Stage;
  auto row = QueueRow::find(database_, name);
  if (!row) return std::nullopt;
  if (recovered_.insert(row->id).second) {
    recovering_.push_back(row->id);
    if (database_.scalar("SELECT 1 FROM unfinished WHERE queue = ? AND state = ?", row->id,
                         Stage::leased)) {
      database_.run("UPDATE unfinished SET state = ? WHERE queue = ? AND state = ?", Stage::waiting,
                    row->id, Stage::leased);
    }
  }
  return StoredQueue(database_, counts_, std::move(*row));
}

std::optional<StoredQueue> QueueTable::load_caught_up(const QueueName& name,
                                                      const StreamHead& head) {
  auto queue = load(name);
  if (!queue) return queue;
  if (queue->settings().filter) queue->skip_to(head.retained.first - 1);
  queue->catch_up(head.retained);
  queue->save();
  return queue;
}

void QueueTable::after_rollback() {
  counts_.clear();
  for (const std::uint64_t id : std::exchange(recovering_, {})) recovered_.erase(id);
}

void QueueTable::before_removal(const std::string& stream, const StreamHead& head,
                                SequenceRange removed) {
  std::vector<QueueRow> behind;
  for (Rows rows = database_.query(
           "SELECT * FROM queues WHERE stream = ? AND topic IS NOT NULL AND cursor < ?", stream,
           removed.last);
       rows.next();) {
    behind.push_back(QueueRow::in(rows));
  }
  if (behind.empty()) return;
  std::vector<std::uint64_t> missed(behind.size());
  EventCursor cursor(database_, head);
  for (Sequence sequence = removed.first; sequence <= removed.last; ++sequence) {
    const auto event = cursor.at(sequence);
    for (std::size_t n = 0; n < behind.size(); ++n) {
      const auto& filter = behind[n].settings.filter;
      if (sequence > behind[n].cursor && (!event || !filter || filter->matches(event->topic)))
        ++missed[n];
    }
  }
  for (std::size_t n = 0; n < behind.size(); ++n) {
    if (missed[n] == 0) continue;
    database_.run("UPDATE queues SET missed = missed + ? WHERE id = ?", missed[n], behind[n].id);
  }
}

std::optional<QueueSettings> QueueTable::open(const QueueName& name,
                                              const QueueSettings& settings) {
  if (auto existing = find(name)) return existing;
  const auto queues = database_.count("SELECT count(*) FROM queues WHERE stream = ?", name.stream);
  const SequenceRange retained = events_.trimmed_head(name.stream).retained;
  const auto oldest = QueueRules::first_cursor(retained, queues);
  if (!oldest) return std::nullopt;
  QueueSettings made = settings;
  made.after = std::clamp(settings.after, *oldest, retained.last);
  QueueRow{0, name, made, made.after}.insert(database_);
  return made;
}

std::optional<QueueSettings> QueueTable::find(const QueueName& name) {
  const auto row = QueueRow::find(database_, name);
  return row ? std::optional(row->settings) : std::nullopt;
}

// It checks nothing, so that a damaged queue can be deleted.
bool QueueTable::remove(const QueueName& name) {
  const std::uint64_t id = database_.count("SELECT id FROM queues WHERE stream = ? AND name = ?",
                                           name.stream, name.queue);
  if (id == 0) return false;
  database_.run("DELETE FROM unfinished WHERE queue = ?", id);
  database_.run("DELETE FROM queues WHERE id = ?", id);
  counts_.erase(id);
  recovered_.erase(id);
  return true;
}

std::vector<std::string> QueueTable::names(const std::string& stream) {
  std::vector<std::string> found;
  Rows rows = database_.query("SELECT * FROM queues WHERE stream = ? ORDER BY name", stream);
  while (rows.next()) {
    if (auto row = QueueRow::intact_in(rows)) found.push_back(std::move(row->name.queue));
  }
  return found;
}

FetchResult QueueTable::fetch(const QueueName& name, BatchLimit limit, Time now) {
  const StreamHead& head = events_.trimmed_head(name.stream);
  auto queue = load_caught_up(name, head);
  if (!queue) return {};
  const auto& filter = queue->settings().filter;
  const auto skew = clock_skew(database_);
  auto grants = queue->available(limit.count, filter ? SequenceRange{} : head.retained, now, skew);
  Sequence searched = 0;
  if (filter) {
    const SequenceRange ahead{queue->cursor() + 1, head.retained.last};
    TopicSearch search({ahead, {limit.count - grants.size(), limit.bytes}, false, filter});
    search.advance(database_, head, kStepsPerQueueRequest);
    for (const Sequence sequence : search.found()) grants.push_back({sequence, 1});
    searched = search.remaining().first - 1;
  }
  FetchResult fetched{load_events(database_, head, filter, grants, limit.bytes),
                      queue->take_missed()};
  for (const auto& [event, attempt] : fetched.leases)
    queue->set(event.sequence, queue->lease({event.sequence, attempt}));
  if (fetched.leases.size() == grants.size()) queue->skip_to(searched);
  queue->save();
  fetched.next = queue->next(head.retained, skew);
  return fetched;
}

void QueueTable::settle(const QueueName& name, const std::vector<Settlement>& settlements) {
  auto queue = load(name);
  if (!queue) return;
  for (const Settlement& one : settlements)
    queue->settle(one, one.due != Time{} ? clock_skew(database_) : Time::duration{});
}

std::optional<QueueTable::Stats> QueueTable::stats(const QueueName& name) {
  const StreamHead& head = events_.trimmed_head(name.stream);
  const auto queue = load_caught_up(name, head);
  if (!queue) return std::nullopt;
  const auto& filter = queue->settings().filter;
  if (!filter) return Stats{queue->stats(head.retained)};
  Stats stats{queue->stats({})};
  TopicCount count(*filter, {queue->cursor() + 1, head.retained.last});
  if (count.advance(database_, head, kStepsPerQueueRequest)) {
    stats.counts.pending += count.take_result();
  } else {
    stats.unfinished_count = std::move(count);
  }
  return stats;
}

std::optional<std::vector<Lease>> QueueTable::dead(const QueueName& name, Sequence after,
                                                   BatchLimit limit) {
  const StreamHead& head = events_.trimmed_head(name.stream);
  const auto queue = load_caught_up(name, head);
  if (!queue) return std::nullopt;
  const auto grants = grants_in(
      database_.query("SELECT sequence, attempts FROM unfinished WHERE queue = ? AND state = ? "
                      "AND due = 0 AND sequence > ? ORDER BY sequence",
                      queue->id(), QueueRules::Stage::dead, after),
      limit.count);
  return load_events(database_, head, queue->settings().filter, grants, limit.bytes);
}

bool QueueTable::settle_dead(const QueueName& name, Sequence sequence, bool requeue) {
  auto queue = load_caught_up(name, events_.trimmed_head(name.stream));
  return queue && queue->settle_dead(sequence, requeue);
}

}  // namespace spillway::store::sqlite
