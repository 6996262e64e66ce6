// Where one realm's streams, queues and schedules are kept. It belongs to the realm's thread.
//
// No method but flush() waits. Requests take effect in the order that they were made, and are
// answered in that order on the realm's thread, never from inside the request, and only once all
// that the answer tells of is durable. The store reads no clock.
//
// A store may be shared with other nodes. A request that failed may still take effect.
#pragma once

#include <functional>
#include <string_view>
#include <variant>

#include "store/streams/records.hpp"
#include "wamp/expected.hpp"

namespace spillway::store::streams {

template <class T>
using Answer = std::function<void(Expected<T>)>;
using Done = Answer<std::monostate>;

class Store {
 public:
  using Watcher = std::function<void(const std::string& stream, Sequence last)>;

  // What a shared store tells of, where others or the passing of a node changed it.
  struct News {
    std::function<void(const QueueName&)> queue_has_more;
    std::function<void(const QueueName&)> queue_deleted;  // one that was opened here
    std::function<void(Time due)> schedule_expected;
    std::function<void(const std::string& stream, const Failure&)> stream_damaged;
  };

  // Carries out what was requested, without answering.
  virtual ~Store() = default;

  // False while nothing was ever stored.
  virtual bool in_use() const = 0;
  // About the memory that unanswered requests hold.
  virtual std::size_t backlog() const = 0;
  // Answers once all earlier requests are answered.
  virtual void after_pending(std::function<void()> action) = 0;
  // Waits until every request is answered, also those that the answers make.
  virtual void flush() = 0;
  virtual void follow_news(const News& /*news*/) {}
  // Applies `max_age`, forgets old keys and frees space. True if there is more of that to do.
  virtual void sweep(Time now, Answer<bool> answer) = 0;
  // The wall clock has jumped: delayed schedules and retries move with it.
  virtual void shift_delays(std::chrono::microseconds jump, Done done) = 0;

  // Streams. One that was never appended to is empty.

  // The watcher hears that a stream has grown, whoever appended.
  virtual void watch(Watcher watcher) = 0;
  virtual void configure(std::string stream, Definition definition, Done done) = 0;
  virtual void append(std::string stream, Event event, Conditions conditions,
                      Answer<Appended> answer) = 0;
  virtual void read(std::string stream, Query query, Answer<Page> answer) = 0;
  virtual void locate(std::string stream, PublicationId publication, Answer<Located> answer) = 0;
  // A span outside which no event has a time from `from` to `until`.
  virtual void narrow(std::string stream, Time from, Time until, Answer<Span> answer) = 0;

  // Queues. An event that is leased when the store closes, or its process dies, comes again.

  // A new queue starts at the stream's oldest event. Answers with the settings that it was made
  // with, or with nothing if the stream has kMaxQueues others.
  virtual void open_queue(QueueName name, QueueSettings settings,
                          Answer<std::optional<QueueSettings>> answer) = 0;
  // Whether it existed.
  virtual void delete_queue(QueueName name, Answer<bool> answer) = 0;
  // The names of a stream's queues, in order.
  virtual void list_queues(std::string stream, Answer<std::vector<std::string>> answer) = 0;
  // Events that are due again come before new ones.
  virtual void fetch(QueueName name, Portion most, Time now, Answer<Fetched> answer) = 0;
  // Ignores what is not leased.
  virtual void settle(QueueName name, std::vector<Settlement> settlements, Done done) = 0;
  // These two answer with nothing if there is no such queue.
  virtual void stats(QueueName name, Answer<std::optional<QueueStats>> answer) = 0;
  virtual void dead(QueueName name, Sequence after, Portion most,
                    Answer<std::optional<std::vector<Lease>>> answer) = 0;
  // Gives a dead event fresh attempts, or else discards it. Whether it was dead.
  virtual void settle_dead(QueueName name, Sequence sequence, bool requeue,
                           Answer<bool> answer) = 0;

  // Schedules

  // Replaces a pending one with the same key, and keeps its id; with `only_over`, only if that is
  // its topic. One with the key and the fixed time of one that fired lately is not stored.
  virtual void put_schedule(Schedule schedule, std::optional<std::string> only_over, Time now,
                            Answer<Scheduled> answer) = 0;
  // These two leave out the payloads.
  virtual void find_schedule(ScheduleName name, Answer<std::optional<Schedule>> answer) = 0;
  virtual void list_schedules(std::size_t count, Answer<std::vector<Schedule>> answer) = 0;
  // Whether it was pending.
  virtual void cancel_schedule(ScheduleName name, Answer<bool> answer) = 0;
  // Forgets those that have `fired`, then takes the earliest that are due. A schedule that was
  // taken is no longer pending, but is answered again until it is named as fired. Of those who
  // share a store, only the leader takes any.
  virtual void take_due(std::vector<PublicationId> fired, Portion most, Time now,
                        Answer<DueSchedules> answer) = 0;
};

}  // namespace spillway::store::streams
