// The storage interface for one realm's streams, queues and schedules. Owned by the realm's thread.
//
// Only flush() blocks. Callbacks run on the realm's thread, never synchronously, and only once
// everything that the result reports is durable. The store reads no clock.
//
// Order is kept only within one stream's appends, within one queue's requests, and within the
// requests about schedules: each of these take effect and complete in the order that they were
// made. A request about a stream or its queues sees that stream's earlier appends. Nothing waits
// for read(), locate() or range_for_time(), and they complete in any order. Neither does anything
// wait for the stats() of a queue with a filter, which may have to count a long backlog.
//
// A store may be shared with other nodes. A request that failed may still take effect.
#pragma once

#include <functional>
#include <variant>

#include "base/expected.hpp"
#include "store/records.hpp"

namespace spillway::store {

template <class T>
using Callback = std::function<void(Expected<T>)>;
using Done = Callback<std::monostate>;

class Store {
 public:
  using Watcher = std::function<void(const std::string& stream, Sequence last)>;

  // Callbacks for changes in a shared store that other nodes, or the loss of a node, caused.
  struct Observer {
    std::function<void(const QueueName&)> queue_has_more;
    std::function<void(const QueueName&)> queue_deleted;  // only if it was opened here
    std::function<void(Time due)> schedule_expected;
    std::function<void(const std::string& stream, const Failure&)> stream_damaged;
    // The stream has lost events that it had already returned. Events up to `kept` are unchanged,
    // and later sequences may be reused. Growth past `kept` is reported to the watcher after this
    // call.
    std::function<void(const std::string& stream, Sequence kept)> stream_rewound;
    // next_sweep() has moved earlier. Any store may call this, also from inside a request.
    std::function<void()> sweep_expected;
  };

  // Completes the pending requests, without running their callbacks.
  virtual ~Store() = default;

  // False until something has been stored.
  virtual bool in_use() const = 0;
  // The approximate bytes of memory that pending requests hold.
  virtual std::size_t backlog() const = 0;
  // True while the stores of all realms together hold too many pending requests.
  virtual bool is_overloaded() const { return false; }
  // True from a failed write until a write of the same kind succeeds. The kind matters because
  // deleting may work on a full disk.
  virtual bool write_failed() const { return false; }
  // How many schedules failed their checksum, and so were dropped when they fell due.
  virtual std::uint64_t corrupt_schedules() const { return 0; }
  // Runs `action` once all earlier requests have completed.
  virtual void after_pending(std::function<void()> action) = 0;
  // Runs `action` once the earlier appends to this stream have completed.
  virtual void after_appends(const std::string& /*stream*/, std::function<void()> action) {
    after_pending(std::move(action));
  }
  // Blocks until every request has completed, including those made by callbacks.
  virtual void flush() = 0;
  virtual void set_observer(const Observer& /*observer*/) {}
  // Applies `max_age`, removes expired keys and frees space. The result is true if more is left to
  // do.
  virtual void sweep(Time now, Callback<bool> callback) = 0;
  // When a sweep will next have work, or nullopt if only another request can give it any.
  virtual std::optional<Time> next_sweep() const { return Time{}; }
  // Shifts delayed schedules and retries after a jump of the wall clock.
  virtual void shift_delays(std::chrono::microseconds jump, Done done) = 0;

  // Streams. A stream without any append is empty.

  // The watcher is called when a stream grows, whichever node appended.
  virtual void watch(Watcher watcher) = 0;
  virtual void configure(std::string stream, StreamDefinition definition, Done done) = 0;
  virtual void append(std::string stream, Event event, AppendConditions conditions,
                      Callback<AppendResult> callback) = 0;
  virtual void read(std::string stream, Query query, Callback<Page> callback) = 0;
  virtual void locate(std::string stream, PublicationId publication,
                      Callback<LocateResult> callback) = 0;
  // Finds a range that contains every event with a time from `from` to `until`. It may contain
  // others too.
  virtual void range_for_time(std::string stream, Time from, Time until,
                              Callback<SequenceRange> callback) = 0;

  // Queues. An event that is leased when the store closes or its process dies is redelivered.

  // A new queue starts behind `settings.after`, or at the stream's oldest event if that is later.
  // The result is the settings that the queue was created with, or nullopt if the stream already
  // has kMaxQueues queues. Its `after` is where a new queue starts, and zero for one that existed.
  virtual void open_queue(QueueName name, QueueSettings settings,
                          Callback<std::optional<QueueSettings>> callback) = 0;
  // The settings of a queue, or nullopt if there is no such queue. It does not create one.
  virtual void find_queue(QueueName name, Callback<std::optional<QueueSettings>> callback) = 0;
  // The result is whether the queue existed.
  virtual void delete_queue(QueueName name, Callback<bool> callback) = 0;
  // The names of a stream's queues, sorted.
  virtual void list_queues(std::string stream, Callback<std::vector<std::string>> callback) = 0;
  // Leases events that pass the queue's filter. Those due for redelivery come before new ones. A
  // corrupt event is leased like any other, and the caller settles it.
  virtual void fetch(QueueName name, BatchLimit limit, Time now,
                     Callback<FetchResult> callback) = 0;
  // Ignores events that are not leased.
  virtual void settle(QueueName name, std::vector<Settlement> settlements, Done done) = 0;
  // For these two, the result is nullopt if there is no such queue.
  virtual void stats(QueueName name, Callback<std::optional<QueueStats>> callback) = 0;
  virtual void dead(QueueName name, Sequence after, BatchLimit limit,
                    Callback<std::optional<std::vector<Lease>>> callback) = 0;
  // Requeues a dead event with its attempts reset, or discards it. The result is whether it was
  // dead.
  virtual void settle_dead(QueueName name, Sequence sequence, bool requeue,
                           Callback<bool> callback) = 0;

  // Schedules

  // Makes put_schedule() fail where it would raise the weight of the pending schedules past
  // `max_bytes`. A shared store ignores this, because its nodes must agree on their limit.
  virtual void limit_schedules(std::size_t /*max_bytes*/) {}
  // Replaces a pending schedule with the same key and keeps its id; with `only_if_topic`, only if
  // that schedule has this topic. A schedule is not stored if one with the same key and fixed time
  // has fired within kFiredWindow.
  virtual void put_schedule(Schedule schedule, std::optional<std::string> only_if_topic, Time now,
                            Callback<ScheduleResult> callback) = 0;
  // These two leave out the payloads.
  virtual void find_schedule(ScheduleName name, Callback<std::optional<Schedule>> callback) = 0;
  virtual void list_schedules(std::size_t count, Callback<std::vector<Schedule>> callback) = 0;
  // The result is whether the schedule was pending.
  virtual void cancel_schedule(ScheduleName name, Callback<bool> callback) = 0;
  // Removes the schedules in `fired`, then takes the earliest that are due. A taken schedule is no
  // longer pending, but is returned again until it is listed in `fired`. In a shared store, only
  // the leader takes any.
  virtual void take_due(std::vector<PublicationId> fired, BatchLimit limit, Time now,
                        Callback<DueSchedules> callback) = 0;
};

}  // namespace spillway::store
