#include "store/sqlite/sqlite_store.hpp"

#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/log.hpp"
#include "store/sqlite/append_batch.hpp"
#include "store/sqlite/events/block_summary.hpp"
#include "store/sqlite/requests.hpp"

namespace spillway::store {
namespace {

using sqlite::StreamWrites;
using sqlite::Tables;
using JobKind = sqlite::WriteJob::Kind;

struct Swept {
  bool has_more = false;
  std::optional<Time> next_expiry;
};

class SqliteStore final : public Store {
 public:
  SqliteStore(const std::filesystem::path& path, std::unique_ptr<Tables> tables,
              sqlite::Transactions::Open open, DataDirectory& directory, const Post& post)
      : path_(path),
        shared_(directory.store_resources()),
        in_use_(tables != nullptr),
        committer_(std::move(tables), std::move(open), directory, post,
                   [this] { notify_watcher(); }),
        reader_(path, committer_.transactions(), directory, post) {}

  bool in_use() const override { return in_use_; }
  std::size_t backlog() const override { return committer_.backlog() + reader_.backlog(); }
  bool is_overloaded() const override {
    return shared_.backlog > sqlite::SharedResources::kMaxBacklog;
  }
  bool write_failed() const override { return committer_.transactions().write_failed(); }
  std::uint64_t corrupt_schedules() const override { return corrupt_schedules_; }
  void flush() override {
    while (backlog() > 0) {
      reader_.flush();
      committer_.flush();
    }
  }
  void set_observer(const Observer& observer) override {
    sweep_expected_ = observer.sweep_expected;
  }
  void watch(Watcher watcher) override { watcher_ = std::move(watcher); }

  void after_pending(std::function<void()> action) override {
    after_writes([this, reads = next_read_, action = std::move(action)] {
      after_reads_.emplace_back(reads, action);
      run_actions_after_reads();
    });
  }
  void after_appends(const std::string& /*stream*/, std::function<void()> action) override {
    after_writes(std::move(action));
  }
  void sweep(Time now, Callback<bool> callback) override {
    changed_ = false;
    auto then = [this, callback = std::move(callback)](const Expected<Swept>& swept) {
      next_expiry_ = swept && !swept->has_more ? swept->next_expiry : Time{};
      swept ? callback(swept->has_more) : callback(swept.error());
    };
    submit(Callback<Swept>(std::move(then)), [=](Tables& tables) {
      return Swept{tables.sweep(now), tables.next_expiry()};
    });
  }
  std::optional<Time> next_sweep() const override { return changed_ ? Time{} : next_expiry_; }
  void shift_delays(std::chrono::microseconds jump, Done done) override {
    submit(std::move(done), [=](Tables& tables) {
      tables.database.run("UPDATE clock SET skew = skew + ?", jump.count());
    });
  }

  void configure(std::string stream, StreamDefinition definition, Done done) override {
    StreamWrites& writes = writes_of(stream);
    ++writes.pending;
    auto then = [&writes, done = std::move(done)](Expected<std::monostate> result) {
      --writes.pending;
      done(std::move(result));
    };
    create<std::monostate>(JobKind::define, 0, std::move(then), [=](Tables& tables) {
      tables.events.configure(stream, definition.retention);
    });
  }
  void append(std::string stream, Event event, AppendConditions conditions,
              Callback<AppendResult> callback) override {
    auto* batch = dynamic_cast<sqlite::AppendBatch*>(committer_.open_job());
    if (batch == nullptr || !batch->has_room_for(event)) {
      auto job = std::make_unique<sqlite::AppendBatch>(grown_);
      batch = job.get();
      committer_.submit(std::move(job));
    }
    committer_.charge_open_job(
        batch->add(writes_of(stream), event, std::move(conditions), std::move(callback)));
    in_use_ = true;
    note_change();
  }
  void read(std::string stream, Query query, Callback<Page> callback) override {
    search(std::move(stream), sqlite::PageSearch(std::move(query)), std::move(callback));
  }
  void locate(std::string stream, PublicationId publication,
              Callback<LocateResult> callback) override {
    search(std::move(stream), sqlite::PublicationSearch(publication), std::move(callback));
  }
  void range_for_time(std::string stream, Time from, Time until,
                      Callback<SequenceRange> callback) override {
    search(std::move(stream), sqlite::TimeSearch(from, until), std::move(callback));
  }

  void open_queue(QueueName name, QueueSettings settings,
                  Callback<std::optional<QueueSettings>> callback) override {
    create<std::optional<QueueSettings>>(
        JobKind::define, 0, std::move(callback),
        [=](Tables& tables) { return tables.queues.open(name, settings); });
  }
  void find_queue(QueueName name, Callback<std::optional<QueueSettings>> callback) override {
    submit(std::move(callback), [=](Tables& tables) { return tables.queues.find(name); });
  }
  void delete_queue(QueueName name, Callback<bool> callback) override {
    change(std::move(callback), [=](Tables& tables) { return tables.queues.remove(name); });
  }
  void fetch(QueueName name, BatchLimit limit, Time now, Callback<FetchResult> callback) override {
    submit(std::move(callback),
           [=](Tables& tables) { return tables.queues.fetch(name, limit, now); });
  }
  void settle(QueueName name, std::vector<Settlement> settlements, Done done) override {
    change(std::move(done), [=](Tables& tables) { tables.queues.settle(name, settlements); });
  }
  void list_queues(std::string stream, Callback<std::vector<std::string>> callback) override {
    submit(std::move(callback), [=](Tables& tables) { return tables.queues.names(stream); });
  }
  void stats(QueueName name, Callback<std::optional<QueueStats>> callback) override {
    using Stats = std::optional<sqlite::QueueTable::Stats>;
    auto then = [this, stream = name.stream,
                 finish = as_read(std::move(callback))](Expected<Stats> stats) {
      if (!stats) return finish(stats.error());
      Stats& found = *stats;
      if (!found) return finish(std::optional<QueueStats>());
      if (!found->unfinished_count) return finish(std::optional(found->counts));
      auto add = [finish, counts = found->counts](const Expected<std::uint64_t>& ahead) {
        if (!ahead) return finish(ahead.error());
        finish(std::optional(QueueStats{counts.pending + *ahead, counts.leased, counts.dead}));
      };
      start_search<std::uint64_t>(stream, std::move(*found->unfinished_count), std::move(add));
    };
    submit(Callback<Stats>(std::move(then)),
           [=](Tables& tables) { return tables.queues.stats(name); });
  }
  void dead(QueueName name, Sequence after, BatchLimit limit,
            Callback<std::optional<std::vector<Lease>>> callback) override {
    submit(std::move(callback),
           [=](Tables& tables) { return tables.queues.dead(name, after, limit); });
  }
  void settle_dead(QueueName name, Sequence sequence, bool requeue,
                   Callback<bool> callback) override {
    change(std::move(callback),
           [=](Tables& tables) { return tables.queues.settle_dead(name, sequence, requeue); });
  }

  void limit_schedules(std::size_t max_bytes) override { max_schedules_ = max_bytes; }
  void put_schedule(Schedule schedule, std::optional<std::string> only_if_topic, Time now,
                    Callback<ScheduleResult> callback) override {
    const std::size_t bytes = weight_of(schedule);
    create<ScheduleResult>(
        JobKind::insert, bytes, std::move(callback),
        [=, schedule = std::move(schedule), max = max_schedules_](Tables& tables) {
          tables.schedules.set_max_weight(max);
          return tables.schedules.put(schedule, only_if_topic, now);
        });
  }
  void find_schedule(ScheduleName name, Callback<std::optional<Schedule>> callback) override {
    submit(std::move(callback), [=](Tables& tables) { return tables.schedules.find(name); });
  }
  void list_schedules(std::size_t count, Callback<std::vector<Schedule>> callback) override {
    submit(std::move(callback), [=](Tables& tables) { return tables.schedules.earliest(count); });
  }
  void cancel_schedule(ScheduleName name, Callback<bool> callback) override {
    change(std::move(callback), [=](Tables& tables) { return tables.schedules.cancel(name); });
  }
  void take_due(std::vector<PublicationId> fired, BatchLimit limit, Time now,
                Callback<DueSchedules> callback) override {
    using Taken = sqlite::ScheduleTable::Taken;
    auto then = [this, callback = std::move(callback)](Expected<Taken> taken) {
      if (!taken) return callback(taken.error());
      for (const PublicationId id : taken->corrupt)
        spdlog::error("schedule {} in {} is corrupt, and does not fire", number(id),
                      path_.string());
      corrupt_schedules_ += taken->corrupt.size();
      callback(std::move(taken->due));
    };
    change(Callback<Taken>(std::move(then)),
           [=](Tables& tables) { return tables.schedules.take_due(fired, limit, now); });
  }

 private:
  StreamWrites& writes_of(const std::string& stream) {
    const auto found = streams_.find(stream);
    if (found != streams_.end()) return found->second;
    return streams_.emplace(stream, StreamWrites{stream}).first->second;
  }

  void after_writes(std::function<void()> action) {
    submit(Done([action = std::move(action)](const auto& /*result*/) { action(); }),
           [](Tables&) {});
  }

  // Makes after_pending() wait for the callback.
  template <class T>
  Callback<T> as_read(Callback<T> callback) {
    reads_.insert(reads_.end(), next_read_);
    return [this, read = next_read_++, callback = std::move(callback)](Expected<T> result) {
      callback(std::move(result));
      reads_.erase(read);
      run_actions_after_reads();
    };
  }

  void run_actions_after_reads() {
    while (!after_reads_.empty() &&
           (reads_.empty() || *reads_.begin() >= after_reads_.front().first)) {
      const std::function<void()> action = std::move(after_reads_.front().second);
      after_reads_.pop_front();
      action();
    }
  }

  template <class T, class Search>
  void search(std::string stream, Search task, Callback<T> callback) {
    const auto state = streams_.find(stream);
    if (state == streams_.end() || state->second.pending == 0)
      return start_search(std::move(stream), std::move(task), as_read(std::move(callback)));
    after_writes([this, stream = std::move(stream), task = std::move(task),
                  finish = as_read(std::move(callback))] { start_search(stream, task, finish); });
  }

  template <class T, class Search>
  void start_search(std::string stream, Search task, Callback<T> callback) {
    reader_.submit(std::make_unique<sqlite::ReadRequest<T, Search>>(
        std::move(stream), std::move(task), std::move(callback)));
  }

  template <class T, class Work>
  void submit(Callback<T> callback, Work work) {
    committer_.submit(std::make_unique<sqlite::WriteRequest<T, Work>>(
        JobKind::other, 0, std::move(work), std::move(callback)));
  }

  // For a request that may leave something to sweep.
  template <class T, class Work>
  void change(Callback<T> callback, Work work) {
    submit(std::move(callback), std::move(work));
    note_change();
  }

  template <class T, class Then, class Work>
  void create(JobKind kind, std::size_t bytes, Then then, Work work) {
    in_use_ = true;
    committer_.submit(std::make_unique<sqlite::WriteRequest<T, Work, Then>>(
        kind, bytes, std::move(work), std::move(then)));
    note_change();
  }

  void note_change() {
    if (in_use_ && !std::exchange(changed_, true) && sweep_expected_) sweep_expected_();
  }

  void notify_watcher() {
    for (StreamWrites* stream : std::exchange(grown_, {})) {
      const Sequence last = std::exchange(stream->grown_to, 0);
      if (watcher_) watcher_(stream->name, last);
    }
  }

  const std::filesystem::path path_;
  const sqlite::SharedResources& shared_;
  bool in_use_;
  bool changed_ = false;  // since the last sweep was requested
  std::optional<Time> next_expiry_;
  std::function<void()> sweep_expected_;
  std::size_t max_schedules_ = std::numeric_limits<std::size_t>::max();
  Watcher watcher_;
  std::uint64_t corrupt_schedules_ = 0;
  std::map<std::string, StreamWrites> streams_;  // none is removed, since jobs point to them
  std::vector<StreamWrites*> grown_;
  std::uint64_t next_read_ = 0;
  std::set<std::uint64_t> reads_;  // the numbers of those in progress
  // Each action waits for the reads below a number.
  std::deque<std::pair<std::uint64_t, std::function<void()>>> after_reads_;
  sqlite::Committer committer_;
  sqlite::Reader reader_;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(DataDirectory& directory, std::string_view realm,
                                         bool create, const Post& post) {
  const std::filesystem::path path = database_path(directory, realm);
  const auto open = [&directory, path] { return sqlite::open_tables(directory, path); };
  auto tables = create || std::filesystem::exists(path) ? open() : nullptr;
  return std::make_unique<SqliteStore>(path, std::move(tables), open, directory, post);
}

}  // namespace spillway::store
