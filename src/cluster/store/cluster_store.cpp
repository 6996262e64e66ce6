#include "cluster/store/cluster_store.hpp"

#include <algorithm>
#include <utility>

#include "cluster/store/events/search.hpp"
#include "cluster/store/format_upgrade.hpp"
#include "cluster/store/queue_requests.hpp"
#include "cluster/store/schedule_requests.hpp"
#include "cluster/store/stream_definitions.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::seconds kPollEvery{1};
constexpr unsigned kPollsPerReview = 5;

class JetStreamStore final : public ClusterStore {
 public:
  explicit JetStreamStore(const StoreContext& context)
      : core_(context, [this] { on_change(); }),
        definitions_(core_, context),
        upgrade_(core_, context),
        notify_timer_(context.timers, [this] { notify_observer(); }),
        next_poll_(context.timers, [this] { poll(); }) {
    context.membership.watch([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) on_change();
    });
    next_poll_.start(kPollEvery);
  }

  ~JetStreamStore() override {
    core_.responses.mute();
    core_.observer = {};
    if (core_.responses.empty() || core_.bus.error()) return;
    core_.bus.flush([this] { return core_.responses.empty(); }, kShortTimeout);
  }

  bool ready() const override { return definitions_.is_ready() && upgrade_.is_decided(); }
  std::optional<ClusterError> error() const override {
    const auto of_log = core_.state_machine.error();
    return of_log ? of_log : definitions_.error();
  }

  bool in_use() const override { return true; }
  bool write_failed() const override {
    return core_.storing_failed || core_.state_machine.admission_error() || error() || !ready();
  }
  std::size_t backlog() const override { return core_.responses.bytes(); }
  void after_pending(std::function<void()> action) override {
    core_.responses.after_all(std::move(action));
  }
  void after_appends(const std::string& stream, std::function<void()> action) override {
    core_.responses.then(lane_of_appends(stream), std::move(action));
  }
  void flush() override {
    const auto is_done = [this] {
      return core_.responses.empty() &&
             (core_.bus.error() || std::ranges::none_of(core_.streams, [](const auto& stream) {
                return stream.second.sweeper.is_busy();
              }));
    };
    core_.bus.flush(is_done, kQuorumTimeout + kAttemptTimeout);
  }
  void set_observer(const Observer& observer) override { core_.observer = observer; }
  void watch(Watcher watcher) override { core_.watcher = std::move(watcher); }

  // Only the leader sweeps, and in the background, so no response waits for it.
  void sweep(Time now, Callback<bool> callback) override {
    if (core_.term() != 0) {
      for (auto& [name, stream] : core_.streams) stream.sweeper.sweep(now);
    }
    core_.responses.reserve_unordered(std::move(callback))(false);
  }
  void shift_delays(std::chrono::microseconds jump, Done done) override {
    schedules_.shift(jump, std::move(done));
  }

  void configure(std::string stream, StreamDefinition definition, Done done) override {
    definitions_.configure(stream, std::move(definition), std::move(done));
  }
  void append(std::string stream, Event event, AppendConditions conditions,
              Callback<AppendResult> callback) override {
    auto note = [this, lease_check = conditions.lease_check,
                 callback = std::move(callback)](Expected<AppendResult> result) {
      // A conflict or a duplicate writes nothing, and a lost lease is not a storage failure.
      if (result ? result->outcome == AppendResult::Outcome::stored
                 : !lease_check || lease_check()) {
        core_.storing_failed = !result;
      }
      callback(std::move(result));
    };
    core_.stream(stream).appender.append(
        event, conditions,
        core_.responses.reserve<AppendResult>(lane_of_appends(stream), std::move(note),
                                              event.size()));
  }
  void read(std::string stream, Query query, Callback<Page> callback) override {
    // A read that starts past the point of a rewind must fail, or it would skip some new events.
    const std::uint64_t rewinds = core_.stream(stream).storage.rewinds();
    with_retained(stream, std::move(callback),
                  [=](OpenStream& open, SequenceRange retained, const auto& reply) {
                    const Sequence first = query.range.first;
                    if (rewinds != open.storage.rewinds() && first > open.storage.kept() + 1 &&
                        first <= retained.last) {
                      return reply(open.storage.rewound());
                    }
                    query.filter ? open.topic_search.read(query, reply)
                                 : open.reader.read(query, reply);
                  });
  }
  void locate(std::string stream, PublicationId publication,
              Callback<LocateResult> callback) override {
    with_retained(stream, std::move(callback),
                  [publication](OpenStream& open, SequenceRange retained, auto reply) {
                    search(open.storage, publication, retained, std::move(reply));
                  });
  }
  // Event times come from several nodes' clocks and may be out of order, so the range is not
  // reduced.
  void range_for_time(std::string stream, Time /*from*/, Time /*until*/,
                      Callback<SequenceRange> callback) override {
    with_retained(stream, std::move(callback),
                  [](OpenStream&, SequenceRange retained, const auto& reply) { reply(retained); });
  }

  void open_queue(QueueName name, QueueSettings settings,
                  Callback<std::optional<QueueSettings>> callback) override {
    queues_.open(name, settings, callback);
  }
  void find_queue(QueueName name, Callback<std::optional<QueueSettings>> callback) override {
    queues_.find(name, std::move(callback));
  }
  void list_queues(std::string stream, Callback<std::vector<std::string>> callback) override {
    queues_.list(stream, callback);
  }
  void delete_queue(QueueName name, Callback<bool> callback) override {
    queues_.remove(name, callback);
  }
  void fetch(QueueName name, BatchLimit limit, Time now, Callback<FetchResult> callback) override {
    queues_.fetch(name, limit, now, callback);
  }
  void settle(QueueName name, std::vector<Settlement> settlements, Done done) override {
    queues_.settle(name, std::move(settlements), std::move(done));
  }
  void stats(QueueName name, Callback<std::optional<QueueStats>> callback) override {
    queues_.stats(name, std::move(callback));
  }
  void dead(QueueName name, Sequence after, BatchLimit limit,
            Callback<std::optional<std::vector<Lease>>> callback) override {
    queues_.dead(name, after, limit, std::move(callback));
  }
  void settle_dead(QueueName name, Sequence sequence, bool requeue,
                   Callback<bool> callback) override {
    queues_.settle_dead(name, sequence, requeue, std::move(callback));
  }

  void put_schedule(Schedule schedule, std::optional<std::string> only_if_topic, Time now,
                    Callback<ScheduleResult> callback) override {
    schedules_.put(std::move(schedule), std::move(only_if_topic), now, std::move(callback));
  }
  void find_schedule(ScheduleName name, Callback<std::optional<Schedule>> callback) override {
    schedules_.find(name, std::move(callback));
  }
  void list_schedules(std::size_t count, Callback<std::vector<Schedule>> callback) override {
    schedules_.list(count, std::move(callback));
  }
  void cancel_schedule(ScheduleName name, Callback<bool> callback) override {
    schedules_.cancel(name, std::move(callback));
  }
  void take_due(std::vector<PublicationId> fired, BatchLimit limit, Time now,
                Callback<DueSchedules> callback) override {
    schedules_.take_due(std::move(fired), limit, now, callback);
  }

 private:
  template <class T, class Act>
  void with_retained(const std::string& stream, Callback<T> callback, const Act& act) {
    OpenStream& open = core_.stream(stream);
    // A rewind is reported ahead of the pending responses, so fail any that may hold lost events.
    const auto rewinds = std::make_shared<std::uint64_t>();
    const Callback<T> reply = core_.responses.reserve_unordered<T>(
        [&open, rewinds, callback = std::move(callback)](Expected<T> result) {
          if (result && *rewinds != open.storage.rewinds()) return callback(open.storage.rewound());
          callback(std::move(result));
        });
    open.query_retained(
        or_fail<SequenceRange>(reply, [&open, rewinds, reply, act](SequenceRange retained) {
          *rewinds = open.storage.rewinds();
          act(open, retained, reply);
        }));
  }

  void on_change() {
    if (!core_.state_machine.is_open()) return;
    if (core_.state_machine.is_current() && log_losses_ != core_.state_machine.losses())
      on_log_rewound();
    release_departed_members();
    upgrade_.review();
    definitions_.review();
    if (!notify_timer_.running()) notify_timer_.start({});
  }

  void on_log_rewound() {
    log_losses_ = core_.state_machine.losses();
    // The restored state may show this node holding work that it has since finished.
    if (const MemberId self = core_.membership.self(); self != MemberId{}) {
      core_.state_machine.propose_without_timeout(entry::Release{self});
    }
    definitions_.on_log_rewound();
    queues_.on_log_rewound();
    schedules_.on_log_rewound();
    if (!core_.observer.stream_damaged) return;
    core_.observer.stream_damaged(
        "", {"NATS has lost the latest changes to queues and schedules: finished events may come "
             "again, and schedules may be missing or fire again"});
  }

  // Every node does this, as there may be no leader. A second release changes nothing.
  void release_departed_members() {
    std::erase_if(releases_,
                  [this](const auto& one) { return core_.state_machine.is_settled(one.second); });
    for (const MemberId member : core_.state().holders()) {
      if (core_.membership.is_gone(member) && !releases_.contains(member)) {
        releases_[member] = core_.state_machine.propose_without_timeout(entry::Release{member});
      }
    }
  }

  void notify_observer() {
    queues_.notify_observer();
    schedules_.notify_observer();
  }

  void poll() {
    const bool leads = core_.term() != 0;
    for (auto& [name, stream] : core_.streams) {
      stream.storage.poll(leads);
      stream.index_builder.poll(leads && core_.state_machine.is_current());
    }
    queues_.poll(leads && core_.state_machine.is_current());
    if (leads && core_.state_machine.is_current() && polls_++ % kPollsPerReview == 0)
      core_.reserve.review();
    on_change();
    next_poll_.start(kPollEvery);
  }

  StoreCore core_;
  StreamDefinitions definitions_;
  FormatUpgrade upgrade_;
  QueueRequests queues_{core_};
  ScheduleRequests schedules_{core_};
  std::map<MemberId, ProposalId> releases_;
  std::uint64_t log_losses_ = 0;  // how many have been handled
  unsigned polls_ = 0;
  Timer notify_timer_;
  Timer next_poll_;
  std::shared_ptr<char> alive_ = std::make_shared<char>();
};

}  // namespace

std::unique_ptr<ClusterStore> open_cluster_store(const StoreContext& context) {
  return std::make_unique<JetStreamStore>(context);
}

}  // namespace spillway::cluster::jetstore
