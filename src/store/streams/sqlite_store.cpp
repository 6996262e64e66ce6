#include "store/streams/sqlite_store.hpp"

#include <map>
#include <type_traits>
#include <utility>

#include "store/streams/sqlite/committer.hpp"
#include "store/streams/sqlite/location.hpp"

namespace spillway::store::streams {
namespace {

using sqlite::Job;
using sqlite::Tables;

constexpr std::size_t kOverhead = 256;  // of a request or an item, beside its text and payload

template <class T>
std::size_t weigh(const T& /*small*/) {
  return 0;
}
std::size_t weigh(const Event& event) { return kOverhead + event.size(); }
std::size_t weigh(const Lease& lease) { return weigh(lease.event); }
std::size_t weigh(const Schedule& schedule) {
  return kOverhead + schedule.topic.size() + size_of(schedule.payload);
}
template <class T>
std::size_t weigh(const std::vector<T>& items) {
  std::size_t bytes = 0;
  for (const T& item : items) bytes += weigh(item);
  return bytes;
}
std::size_t weigh(const std::optional<std::vector<Lease>>& dead) { return dead ? weigh(*dead) : 0; }
std::size_t weigh(const Page& page) { return weigh(page.events); }
std::size_t weigh(const Fetched& fetched) { return weigh(fetched.leases); }
std::size_t weigh(const DueSchedules& due) { return weigh(due.schedules); }

template <class T, class Work>
class Request final : public Job {
 public:
  Request(Kind job_kind, std::size_t bytes, Work work, Answer<T> answer)
      : Job(job_kind, kOverhead + bytes), work_(std::move(work)), answer_(std::move(answer)) {}

  std::size_t run(Tables& tables) override {
    if constexpr (std::is_same_v<T, std::monostate>) {
      work_(tables);
    } else {
      result_ = work_(tables);
    }
    return weigh(*result_);
  }
  void fail(const Failure& failure) override { result_ = failure; }
  void answer() override { answer_(std::move(result_)); }

 private:
  Work work_;
  Answer<T> answer_;
  Expected<T> result_{T{}};  // what a store without a database answers
};

class Append final : public Job {
 public:
  Append(std::string stream, Event event, Conditions conditions, Answer<Appended> answer,
         std::map<std::string, Sequence>& grown)
      : Job(Kind::insert, weigh(event)),
        stream_(std::move(stream)),
        event_(std::move(event)),
        conditions_(std::move(conditions)),
        answer_(std::move(answer)),
        grown_(grown) {}

  std::size_t run(Tables& tables) override {
    result_ = tables.events.append(stream_, event_, conditions_);
    return 0;
  }
  void fail(const Failure& failure) override { result_ = failure; }
  void answer() override {
    if (result_ && result_->outcome == Appended::Outcome::stored)
      grown_[stream_] = result_->sequence;
    answer_(std::move(result_));
  }

 private:
  std::string stream_;
  Event event_;
  Conditions conditions_;
  Answer<Appended> answer_;
  std::map<std::string, Sequence>& grown_;
  Expected<Appended> result_{Appended{}};
};

class SqliteStore final : public Store {
 public:
  SqliteStore(std::unique_ptr<Tables> tables, sqlite::Committer::Open open, Post post)
      : in_use_(tables != nullptr),
        committer_(std::move(tables), std::move(open), std::move(post),
                   [this] { tell_watcher(); }) {}

  bool in_use() const override { return in_use_; }
  std::size_t backlog() const override { return committer_.backlog(); }
  void flush() override { committer_.flush(); }
  void watch(Watcher watcher) override { watcher_ = std::move(watcher); }

  void after_pending(std::function<void()> action) override {
    ask(Done([action = std::move(action)](const auto& /*result*/) { action(); }), [](Tables&) {});
  }
  void sweep(Time now, Answer<bool> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.sweep(now); });
  }
  void shift_delays(std::chrono::microseconds jump, Done done) override {
    ask(std::move(done), [=](Tables& tables) {
      tables.database.run("UPDATE clock SET skew = skew + ?", jump.count());
    });
  }

  void configure(std::string stream, Definition definition, Done done) override {
    insert(0, std::move(done),
           [=](Tables& tables) { tables.events.configure(stream, definition.retention); });
  }
  void append(std::string stream, Event event, Conditions conditions,
              Answer<Appended> answer) override {
    in_use_ = true;
    committer_.submit(std::make_unique<Append>(std::move(stream), std::move(event),
                                               std::move(conditions), std::move(answer), grown_));
  }
  void read(std::string stream, Query query, Answer<Page> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.events.read(stream, query); });
  }
  void locate(std::string stream, PublicationId publication, Answer<Located> answer) override {
    ask(std::move(answer),
        [=](Tables& tables) { return tables.events.locate(stream, publication); });
  }
  void narrow(std::string stream, Time from, Time until, Answer<Span> answer) override {
    ask(std::move(answer),
        [=](Tables& tables) { return tables.events.narrow(stream, from, until); });
  }

  void open_queue(QueueName name, QueueSettings settings,
                  Answer<std::optional<QueueSettings>> answer) override {
    insert(0, std::move(answer),
           [=](Tables& tables) { return tables.queues.open(name, settings); });
  }
  void delete_queue(QueueName name, Answer<bool> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.queues.remove(name); });
  }
  void fetch(QueueName name, Portion most, Time now, Answer<Fetched> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.queues.fetch(name, most, now); });
  }
  void settle(QueueName name, std::vector<Settlement> settlements, Done done) override {
    ask(std::move(done), [=](Tables& tables) { tables.queues.settle(name, settlements); });
  }
  void list_queues(std::string stream, Answer<std::vector<std::string>> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.queues.names(stream); });
  }
  void stats(QueueName name, Answer<std::optional<QueueStats>> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.queues.stats(name); });
  }
  void dead(QueueName name, Sequence after, Portion most,
            Answer<std::optional<std::vector<Lease>>> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.queues.dead(name, after, most); });
  }
  void settle_dead(QueueName name, Sequence sequence, bool requeue, Answer<bool> answer) override {
    ask(std::move(answer),
        [=](Tables& tables) { return tables.queues.settle_dead(name, sequence, requeue); });
  }

  void put_schedule(Schedule schedule, std::optional<std::string> only_over, Time now,
                    Answer<Scheduled> answer) override {
    const std::size_t bytes = weigh(schedule);
    insert(bytes, std::move(answer), [=, schedule = std::move(schedule)](Tables& tables) {
      return tables.schedules.put(schedule, only_over, now);
    });
  }
  void find_schedule(ScheduleName name, Answer<std::optional<Schedule>> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.schedules.find(name); });
  }
  void list_schedules(std::size_t count, Answer<std::vector<Schedule>> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.schedules.earliest(count); });
  }
  void cancel_schedule(ScheduleName name, Answer<bool> answer) override {
    ask(std::move(answer), [=](Tables& tables) { return tables.schedules.cancel(name); });
  }
  void take_due(std::vector<PublicationId> fired, Portion most, Time now,
                Answer<DueSchedules> answer) override {
    ask(std::move(answer),
        [=](Tables& tables) { return tables.schedules.take_due(fired, most, now); });
  }

 private:
  template <class T, class Work>
  void ask(Answer<T> answer, Work work) {
    committer_.submit(std::make_unique<Request<T, Work>>(Job::Kind::other, 0, std::move(work),
                                                         std::move(answer)));
  }

  template <class T, class Work>
  void insert(std::size_t bytes, Answer<T> answer, Work work) {
    in_use_ = true;
    committer_.submit(std::make_unique<Request<T, Work>>(Job::Kind::insert, bytes, std::move(work),
                                                         std::move(answer)));
  }

  void tell_watcher() {
    for (const auto& [stream, last] : std::exchange(grown_, {})) {
      if (watcher_) watcher_(stream, last);
    }
  }

  bool in_use_;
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
  return std::make_unique<SqliteStore>(std::move(tables), open, std::move(post));
}

}  // namespace spillway::store::streams
