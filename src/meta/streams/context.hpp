// What the parts of streams, queues and schedules share: the store, the clock, the streams, and the
// ways to pace a sender and to report a failure. It belongs to the realm's thread.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "meta/streams/readers.hpp"
#include "meta/streams/settings.hpp"
#include "meta/streams/vocabulary.hpp"
#include "realm/realm.hpp"

namespace spillway::meta::streams {

using WallClock = std::function<Time()>;

class Context {
 public:
  // Unsynced bytes past which those who add to them are not read from.
  static constexpr std::size_t kMostUnsynced = std::size_t{16} << 20;

  Context(realm::Realm& served, Store& kept_in, WallClock wall_clock);

  // The wall clock, for a stamp.
  Time stamp() const { return wall_clock_(); }
  // The wall clock, for a due time: the store hears of a jump first.
  Time now();
  std::uint64_t clock_jumps() const { return clock_jumps_; }

  void add_stream(const StreamSettings& stream);
  const std::map<std::string, StreamSettings>& streams() const { return streams_; }
  const StreamSettings* stream_of(std::string_view topic) const;

  // Its caller is paced if it floods the store with calls.
  void add_procedure(realm::Procedure procedure);
  // For one whose answer may be large. A session has only a few such calls with the store at a
  // time, so that nobody else's request waits behind thousands.
  void add_reading_procedure(realm::Procedure procedure);
  // The stream that the call names, if the caller may subscribe to its topics. Otherwise the
  // handler is to return.
  const StreamSettings* readable_stream(const ProcedureCall& call) const;
  // Whether a session could no longer call the procedure on that stream.
  bool is_barred(const realm::IsLost& is_lost, std::string_view procedure,
                 const std::string& stream) const;
  // Refuses the call unless its caller has subscribed to the private topic.
  bool check_subscribed(const Session& caller, const Reply& reply, std::string_view topic) const;

  // An answer from the store that refuses the call on a failure, and else goes to `then`.
  template <class T, class Then>
  store::streams::Answer<T> answering(Reply reply, Then then) {
    return [this, reply, then = std::move(then)](Expected<T> result) mutable {
      if (result) return then(*result);
      reply.refuse(report(result.error()));
    };
  }

  // Stops reading from the session until the store has caught up, if that is far behind.
  void pace(Session& session, std::size_t most = kMostUnsynced);

  // Logs a failure and announces it on on_error, with the fields of `about`. Those of one stream
  // that come together are told as one. Returns what to tell a caller.
  Refusal report(const Failure& failure, Value about = Value::object());
  // The same for what no request ran into. It is always logged, and told by itself.
  void report_damage(const std::string& stream, const Failure& damage);

  realm::Realm& realm;
  Store& store;
  Readers readers;
  bool stopping = false;  // nothing new is to be started

 private:
  void announce_failures();

  WallClock wall_clock_;
  std::optional<Time::duration> clock_offset_;  // from the steady clock
  std::uint64_t clock_jumps_ = 0;
  std::map<std::string, StreamSettings> streams_;
  wamp::PatternIndex<const StreamSettings*> index_;
  std::set<SessionId> paced_;
  std::map<SessionId, std::size_t> reads_;  // that are with the store
  std::map<std::string, Value> failures_;   // by stream, and not yet announced
  Timer announcement_;
  Instant quiet_until_;  // in the log
};

}  // namespace spillway::meta::streams
