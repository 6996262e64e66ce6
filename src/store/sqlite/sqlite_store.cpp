#include "store/sqlite/sqlite_store.hpp"

#include <map>
#include <type_traits>
#include <utility>

#include "store/sqlite/committer.hpp"

namespace spillway::store {
namespace {

using sqlite::Job;
using sqlite::Tables;

constexpr std::size_t kOverhead = 256;  // per request or item, besides its text and payload

template <class T>
std::size_t estimate_size(const T& /*small*/) {
  return 0;
}
std::size_t estimate_size(const Event& event) { return kOverhead + event.size(); }
std::size_t estimate_size(const Lease& lease) { return estimate_size(lease.event); }
std::size_t estimate_size(const Schedule& schedule) { return weight_of(schedule); }
template <class T>
std::size_t estimate_size(const std::vector<T>& items) {
  std::size_t bytes = 0;
  for (const T& item : items) bytes += estimate_size(item);
  return bytes;
}
std::size_t estimate_size(const std::optional<std::vector<Lease>>& dead) {
  return dead ? estimate_size(*dead) : 0;
}
std::size_t estimate_size(const Page& page) { return estimate_size(page.events); }
std::size_t estimate_size(const FetchResult& fetched) { return estimate_size(fetched.leases); }
std::size_t estimate_size(const DueSchedules& due) { return estimate_size(due.schedules); }

template <class T, class Work, class Then = Callback<T>>
class Request final : public Job {
 public:
  Request(Kind job_kind, std::size_t bytes, Work work, Then callback)
      : Job(job_kind, kOverhead + bytes), work_(std::move(work)), callback_(std::move(callback)) {}

  std::size_t run(Tables& tables) override {
    if constexpr (std::is_same_v<T, std::monostate>) {
      work_(tables);
    } else {
      result_ = work_(tables);
    }
    return result_ ? estimate_size(*result_) : 0;
  }
  void fail(const Failure& failure) override { result_ = failure; }
  void complete() override { callback_(std::move(result_)); }

 private:
  Work work_;
  Then callback_;
  Expected<T> result_{T{}};  // the result if there is no database yet
};

struct Swept {
  bool has_more = false;
  std::optional<Time> next_expiry;
};

class SqliteStore final : public Store {
 public:
  SqliteStore(std::unique_ptr<Tables> tables, sqlite::Transactions::Open open,
              DataDirectory& directory, Post post)
      : in_use_(tables != nullptr),
        committer_(std::move(tables), std::move(open), directory, std::move(post),
                   [this] { notify_watcher(); }) {}

  bool in_use() const override { return in_use_; }
  std::size_t backlog() const override { return committer_.backlog(); }
  bool is_overloaded() const override { return committer_.is_overloaded(); }
  bool write_failed() const override { return committer_.write_failed(); }
  void flush() override { committer_.flush(); }
  void set_observer(const Observer& observer) override {
    sweep_expected_ = observer.sweep_expected;
  }
  void watch(Watcher watcher) override { watcher_ = std::move(watcher); }

  void after_pending(std::function<void()> action) override {
    submit(Done([action = std::move(action)](const auto& /*result*/) { action(); }),
           [](Tables&) {});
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
    create<std::monostate>(Job::Kind::define, 0, std::move(done), [=](Tables& tables) {
      tables.events.configure(stream, definition.retention);
    });
  }
  void append(std::string stream, Event event, AppendConditions conditions,
              Callback<AppendResult> callback) override {
    const std::size_t bytes = event.size();
    auto then = [this, stream, callback = std::move(callback)](Expected<AppendResult> result) {
      if (result && result->outcome == AppendResult::Outcome::stored)
        grown_[stream] = result->sequence;
      callback(std::move(result));
    };
    create<AppendResult>(
        Job::Kind::insert, bytes, std::move(then),
        [stream = std::move(stream), event = std::move(event), conditions = std::move(conditions)](
            Tables& tables) { return tables.events.append(stream, event, conditions); });
  }
  void read(std::string stream, Query query, Callback<Page> callback) override {
    submit(std::move(callback), [=](Tables& tables) { return tables.events.read(stream, query); });
  }
  void locate(std::string stream, PublicationId publication,
              Callback<LocateResult> callback) override {
    submit(std::move(callback),
           [=](Tables& tables) { return tables.events.locate(stream, publication); });
  }
  void range_for_time(std::string stream, Time from, Time until,
                      Callback<SequenceRange> callback) override {
    submit(std::move(callback),
           [=](Tables& tables) { return tables.events.range_for_time(stream, from, until); });
  }

  void open_queue(QueueName name, QueueSettings settings,
                  Callback<std::optional<QueueSettings>> callback) override {
    create<std::optional<QueueSettings>>(
        Job::Kind::define, 0, std::move(callback),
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
    submit(std::move(callback), [=](Tables& tables) { return tables.queues.stats(name); });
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
    const std::size_t bytes = estimate_size(schedule);
    create<ScheduleResult>(
        Job::Kind::insert, bytes, std::move(callback),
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
    change(std::move(callback),
           [=](Tables& tables) { return tables.schedules.take_due(fired, limit, now); });
  }

 private:
  template <class T, class Work>
  void submit(Callback<T> callback, Work work) {
    committer_.submit(std::make_unique<Request<T, Work>>(Job::Kind::other, 0, std::move(work),
                                                         std::move(callback)));
  }

  // For a request that may leave something to sweep.
  template <class T, class Work>
  void change(Callback<T> callback, Work work) {
    submit(std::move(callback), std::move(work));
    note_change();
  }

  template <class T, class Then, class Work>
  void create(Job::Kind kind, std::size_t bytes, Then then, Work work) {
    in_use_ = true;
    committer_.submit(
        std::make_unique<Request<T, Work, Then>>(kind, bytes, std::move(work), std::move(then)));
    note_change();
  }

  void note_change() {
    if (in_use_ && !std::exchange(changed_, true) && sweep_expected_) sweep_expected_();
  }

  void notify_watcher() {
    for (const auto& [stream, last] : std::exchange(grown_, {})) {
      if (watcher_) watcher_(stream, last);
    }
  }

  bool in_use_;
  bool changed_ = false;  // since the last sweep was requested
  std::optional<Time> next_expiry_;
  std::function<void()> sweep_expected_;
  std::size_t max_schedules_ = std::numeric_limits<std::size_t>::max();
  Watcher watcher_;
  std::map<std::string, Sequence> grown_;
  sqlite::Committer committer_;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(DataDirectory& directory, std::string_view realm,
                                         bool create, Post post) {
  const std::filesystem::path path = database_path(directory, realm);
  const auto open = [&directory, path] { return sqlite::open_tables(directory, path); };
  auto tables = create || std::filesystem::exists(path) ? open() : nullptr;
  return std::make_unique<SqliteStore>(std::move(tables), open, directory, std::move(post));
}

}  // namespace spillway::store
