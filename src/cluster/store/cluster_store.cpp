#include "cluster/store/cluster_store.hpp"

#include <algorithm>

#include "cluster/store/declarations.hpp"
#include "cluster/store/queue_desk.hpp"
#include "cluster/store/schedule_desk.hpp"
#include "cluster/store/search.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::seconds kPollEvery{1};

class JetStreamStore final : public ClusterStore {
 public:
  explicit JetStreamStore(const StoreContext& context)
      : hub_(context, [this] { on_change(); }),
        declarations_(hub_, context),
        next_news_(context.timers, [this] { tell_news(); }),
        next_poll_(context.timers, [this] { poll(); }) {
    context.standing.watch([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) on_change();
    });
    next_poll_.start(kPollEvery);
  }

  ~JetStreamStore() override {
    hub_.answers.mute();
    hub_.news = {};
    if (hub_.answers.empty() || hub_.bus.trouble()) return;
    hub_.bus.flush([this] { return hub_.answers.empty(); }, kShortPatience);
  }

  bool ready() const override { return declarations_.is_ready(); }
  std::optional<Trouble> trouble() const override {
    const auto of_log = hub_.ledger.trouble();
    return of_log ? of_log : declarations_.trouble();
  }

  bool in_use() const override { return true; }
  std::size_t backlog() const override { return hub_.answers.bytes(); }
  void after_pending(std::function<void()> action) override {
    hub_.answers.then(std::move(action));
  }
  void flush() override {
    const auto is_done = [this] {
      return hub_.answers.empty() &&
             (hub_.bus.trouble() || std::ranges::none_of(hub_.streams, [](const auto& stream) {
                return stream.second.janitor.is_busy();
              }));
    };
    hub_.bus.flush(is_done, kPatience + kAttemptTimeout);
  }
  void follow_news(const News& news) override { hub_.news = news; }
  void watch(Watcher watcher) override { hub_.watcher = std::move(watcher); }

  // The leader does it for all, and nobody's answers wait for it.
  void sweep(Time now, Answer<bool> answer) override {
    if (hub_.term() != 0) {
      for (auto& [name, stream] : hub_.streams) stream.janitor.sweep(now);
    }
    hub_.answers.reserve(std::move(answer))(false);
  }
  void shift_delays(std::chrono::microseconds jump, Done done) override {
    schedules_.shift(jump, std::move(done));
  }

  void configure(std::string stream, Definition definition, Done done) override {
    declarations_.configure(stream, std::move(definition), std::move(done));
  }
  void append(std::string stream, Event event, Conditions conditions,
              Answer<Appended> answer) override {
    hub_.stream(stream).appender.append(event, conditions,
                                        hub_.answers.reserve(std::move(answer), event.size()));
  }
  void read(std::string stream, Query query, Answer<Page> answer) override {
    with_held(stream, std::move(answer), [query](OpenStream& open, Span, const auto& reply) {
      open.reader.read(query, reply);
    });
  }
  void locate(std::string stream, PublicationId publication, Answer<Located> answer) override {
    with_held(stream, std::move(answer), [publication](OpenStream& open, Span held, auto reply) {
      search(open.site, publication, held, std::move(reply));
    });
  }
  // The times are from several clocks, so their order says nothing for certain.
  void narrow(std::string stream, Time /*from*/, Time /*until*/, Answer<Span> answer) override {
    with_held(stream, std::move(answer), [](OpenStream&, Span held, auto reply) { reply(held); });
  }

  void open_queue(QueueName name, QueueSettings settings,
                  Answer<std::optional<QueueSettings>> answer) override {
    queues_.open(name, settings, answer);
  }
  void list_queues(std::string stream, Answer<std::vector<std::string>> answer) override {
    queues_.list(stream, answer);
  }
  void delete_queue(QueueName name, Answer<bool> answer) override { queues_.remove(name, answer); }
  void fetch(QueueName name, Portion most, Time now, Answer<Fetched> answer) override {
    queues_.fetch(name, most, now, answer);
  }
  void settle(QueueName name, std::vector<Settlement> settlements, Done done) override {
    queues_.settle(name, std::move(settlements), std::move(done));
  }
  void stats(QueueName name, Answer<std::optional<QueueStats>> answer) override {
    queues_.stats(name, std::move(answer));
  }
  void dead(QueueName name, Sequence after, Portion most,
            Answer<std::optional<std::vector<Lease>>> answer) override {
    queues_.dead(name, after, most, std::move(answer));
  }
  void settle_dead(QueueName name, Sequence sequence, bool requeue, Answer<bool> answer) override {
    queues_.settle_dead(name, sequence, requeue, std::move(answer));
  }

  void put_schedule(Schedule schedule, std::optional<std::string> only_over, Time now,
                    Answer<Scheduled> answer) override {
    schedules_.put(std::move(schedule), std::move(only_over), now, std::move(answer));
  }
  void find_schedule(ScheduleName name, Answer<std::optional<Schedule>> answer) override {
    schedules_.find(name, std::move(answer));
  }
  void list_schedules(std::size_t count, Answer<std::vector<Schedule>> answer) override {
    schedules_.list(count, std::move(answer));
  }
  void cancel_schedule(ScheduleName name, Answer<bool> answer) override {
    schedules_.cancel(name, std::move(answer));
  }
  void take_due(std::vector<PublicationId> fired, Portion most, Time now,
                Answer<DueSchedules> answer) override {
    schedules_.take_due(std::move(fired), most, now, answer);
  }

 private:
  template <class T, class Act>
  void with_held(const std::string& stream, Answer<T> answer, Act act) {
    OpenStream& open = hub_.stream(stream);
    const Answer<T> reply = hub_.answers.reserve(std::move(answer));
    open.ask_held(or_fail<Span>(reply, [&open, reply, act](Span held) { act(open, held, reply); }));
  }

  void on_change() {
    if (!hub_.ledger.is_open()) return;
    release_the_gone();
    declarations_.review();
    if (!next_news_.running()) next_news_.start({});
  }

  // Any node may, as there need not be a leader. A second release changes nothing.
  void release_the_gone() {
    std::erase_if(releases_,
                  [this](const auto& one) { return hub_.ledger.is_settled(one.second); });
    for (const MemberId member : hub_.state().holders()) {
      if (hub_.standing.is_gone(member) && !releases_.contains(member)) {
        releases_[member] = hub_.ledger.insist(entry::Release{member});
      }
    }
  }

  void tell_news() {
    queues_.tell_news();
    schedules_.tell_news();
  }

  void poll() {
    for (auto& [name, stream] : hub_.streams) {
      stream.leader_check.look();
      stream.site.poll(hub_.term() != 0);
    }
    on_change();
    next_poll_.start(kPollEvery);
  }

  Hub hub_;
  Declarations declarations_;
  QueueDesk queues_{hub_};
  ScheduleDesk schedules_{hub_};
  std::map<MemberId, Ticket> releases_;
  Timer next_news_;
  Timer next_poll_;
  std::shared_ptr<char> alive_ = std::make_shared<char>();
};

}  // namespace

std::unique_ptr<ClusterStore> open_cluster_store(const StoreContext& context) {
  return std::make_unique<JetStreamStore>(context);
}

}  // namespace spillway::cluster::jetstore
