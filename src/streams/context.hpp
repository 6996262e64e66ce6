// The state that streams, queues and schedules share: the store, the clock and the stream settings.
// It also throttles senders and reports store failures. Owned by the realm's thread.
#pragma once

#include <functional>
#include <map>

#include "base/sliced_task_queue.hpp"
#include "base/throttled_log.hpp"
#include "realm/realm.hpp"
#include "streams/common.hpp"
#include "streams/event_visibility.hpp"
#include "streams/filter.hpp"
#include "streams/request_limiter.hpp"
#include "streams/settings.hpp"
#include "streams/stream_tail.hpp"

namespace spillway::streams {

using WallClock = std::function<Time()>;

class Context {
 public:
  // Beyond this many unsynced bytes, the sessions that add more are throttled.
  static constexpr std::size_t kMaxUnsyncedBytes = std::size_t{16} << 20;

  Context(realm::Realm& served, Store& kept_in, WallClock wall_clock);

  // The wall clock, for an event's timestamp.
  Time timestamp() const { return wall_clock_(); }
  // The wall clock, for a due time. If the clock has jumped, the store is notified first.
  Time now();
  std::uint64_t clock_jumps() const { return clock_jumps_; }
  // Starts the timer for `delay`, but for at most `poll`, because timers use the steady clock and
  // so miss a jump of the wall clock. All realms poll at the same moments, and share one wake-up.
  void start_polling(Timer& timer, Time::duration delay, Duration poll) const;

  // If the stream exists already, only its retention is updated.
  void add_stream(const StreamSettings& stream);
  // A time from which on, going by the stream's settings, retention has removed no event.
  Time safe_from_retention(const std::string& stream) const;
  const std::map<std::string, StreamSettings>& streams() const { return streams_; }
  const StreamSettings* stream_of(std::string_view topic) const;
  StreamTail& tail_of(const std::string& stream) { return tails_.at(stream); }

  // Store::append(), which also gives the event to the stream's tail.
  void append(std::string stream, Event event, store::AppendConditions conditions,
              store::Callback<store::AppendResult> callback);

  // Adds a procedure whose caller is throttled if it floods the store with calls. Each of its
  // requests must use on_call() or as_call().
  void add_procedure(realm::Procedure procedure);
  // Adds a procedure whose result may be large. A session can have only a few such calls pending in
  // the store, so that other sessions' requests never wait behind thousands. Each of its requests
  // must use on_read().
  void add_reading_procedure(realm::Procedure procedure);
  // The stream that the call names. Sends ERROR and returns null if there is none.
  const StreamSettings* stream_in(const ProcedureCall& call) const;
  // The events that the call asks for, if the caller may subscribe to their topics. On nullopt the
  // handler must return: ERROR has been sent, or the call is deferred.
  std::optional<Selection> readable_events(const ProcedureCall& call) const;
  // Sends ERROR and returns false unless the caller subscribes to the private topic.
  bool check_subscribed(const Session& caller, const Reply& reply, std::string_view topic) const;

  // These two make a store's callback count as one of the session's calls, or reads, until it has
  // run.
  template <class T, class Then>
  store::Callback<T> as_call(SessionId caller, Then then) {
    limiter.begin_call(caller);
    // NOLINTNEXTLINE(performance-unnecessary-value-param): `then` may move from it.
    return [this, caller, then = std::move(then)](Expected<T> result) mutable {
      then(result);
      limiter.end_call(caller);
    };
  }
  template <class T, class Then>
  store::Callback<T> as_read(SessionId reader, Then then) {
    limiter.begin_read(reader);
    // NOLINTNEXTLINE(performance-unnecessary-value-param): `then` may move from it.
    return [this, reader, then = std::move(then)](Expected<T> result) mutable {
      then(result);
      limiter.end_read(reader);
    };
  }

  // The same, but `then` gets only a successful result, and a failure is answered with ERROR.
  template <class T, class Then>
  store::Callback<T> on_call(SessionId caller, Reply reply, Then then) {
    return as_call<T>(caller, or_refuse<T>(reply, std::move(then)));
  }
  template <class T, class Then>
  store::Callback<T> on_read(SessionId reader, Reply reply, Then then) {
    return as_read<T>(reader, or_refuse<T>(reply, std::move(then)));
  }

  // Calls `slice` now, and again on later loop turns while it returns true and the reader has not
  // left. Meanwhile it counts as one of the session's reads.
  using Slice = std::function<bool(Session& reader)>;
  void run_in_slices(SessionId reader, Slice slice);
  // The same, but even the first slice waits for a later turn.
  void run_later(SessionId reader, Slice slice);

  // If the store's backlog exceeds `max_backlog`, stops reading from the session until its own
  // requests have completed. The limit is far lower while all realms together overload the disk.
  void throttle(Session& session, std::size_t max_backlog = kMaxUnsyncedBytes);

  // Logs a failure and publishes it to on_error, with the fields of `about`. One stream's failures
  // in the same loop turn are merged into one event. Returns the error to send to a caller.
  WampError report(const Failure& failure, Value about = Value::object());
  // Reports damage that was not found by a request. It is always logged, and never merged.
  void report_damage(const std::string& stream, const Failure& damage);
  // Logs, counts and publishes events that failed their checksum, from `first` on.
  void report_corrupt(const std::string& stream, Sequence first, std::uint64_t count);
  std::uint64_t corrupt_events(const std::string& stream) const;

  // For a follower's gap, or a queue's.
  void send_gap_notice(Session& session, policy::Gap gap) const {
    gap.topic = gap.queue.empty() ? kOnEvent : kOnMessage;
    realm.broker().send_gap_notice(session, std::move(gap));
  }

  realm::Realm& realm;
  Store& store;
  EventVisibility visibility;
  RequestLimiter limiter{realm};
  QueueLimits queue_limits;
  bool stopping = false;  // no new work may start

 private:
  template <class T, class Then>
  auto or_refuse(Reply reply, Then then) {
    return [this, reply, then = std::move(then)](Expected<T>& result) mutable {
      if (result) return then(*result);
      reply.refuse(report(result.error()));
    };
  }
  void announce(const Failure& failure, Value about);
  void publish_failures();

  WallClock wall_clock_;
  std::optional<Time::duration> clock_offset_;  // wall clock minus steady clock
  std::uint64_t clock_jumps_ = 0;
  std::map<std::string, StreamSettings> streams_;
  std::map<std::string, Time> retention_set_at_;
  wamp::PatternIndex<const StreamSettings*> index_;
  std::map<std::string, StreamTail> tails_;
  SlicedTaskQueue slices_{realm.timers()};
  std::map<std::string, std::uint64_t> corrupt_events_;  // by stream
  ThrottledLog corrupt_log_{realm.timers(), 5};
  std::map<std::string, Value> failures_;  // by stream; not yet published
  Timer publish_timer_;
  Instant quiet_until_;  // failures are not logged until then
};

}  // namespace spillway::streams
