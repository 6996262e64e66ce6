// Tells a stream's followers and queues of its new events. Those with a filter are found by topic,
// so an append costs nothing for each one that it does not match. Owned by the realm's thread.
#pragma once

#include <chrono>
#include <deque>
#include <list>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "base/timers.hpp"
#include "streams/common.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::streams {

class Context;

class StreamTail {
 public:
  // A write to a follower's socket costs several times as much as an append. So the tail serves one
  // filter in each interval, after a first burst. When events come faster than that, each filter's
  // events gather, and share a write.
  static constexpr std::chrono::microseconds kServeInterval{32};
  static constexpr int kServeBurst = 512;

  // These calls must not start or end a Watch.
  class Watcher {
   public:
    virtual ~Watcher() = default;
    // New events that match the filter, in order. A filter's watchers share a `budget` of
    // deliveries, and read what exceeds it from the store.
    virtual void on_events(std::span<const Event* const> events, std::size_t& budget) = 0;
    // The range may hold events for the watcher, which must read them from the store.
    virtual void on_range(SequenceRange range) = 0;
  };

  // While this exists, the watcher is told of every event past last() that its filter matches.
  class Watch {
   public:
    Watch(StreamTail& tail, Filter filter, Watcher& watcher);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    StreamTail& tail_;
    const Filter filter_;
    std::list<Watcher*>::iterator entry_;
  };

  StreamTail(Context& context, std::string stream);

  // The stream has at least this many events. A page from the store may know of fewer, or of more.
  Sequence last() const { return last_.value_or(0); }
  // Passes on what a page knew, in case the stream has not grown since the router started.
  void start_at(Sequence last);

  void on_growth(Sequence last);
  void on_rewind(Sequence kept);

  // Wraps an append's callback, so that the tail need not read the event back. Retention could take
  // it first, and then no watcher would know whether it has missed an event of its own.
  store::Callback<store::AppendResult> observe(const Event& event,
                                               store::Callback<store::AppendResult> callback);

 private:
  // The watchers with one filter.
  struct Group {
    std::list<Watcher*> watchers;
    std::vector<const Event*> matched;  // in `matched_`, and not yet given to the watchers
    std::list<Group*>::iterator place;  // in `waiting_`, unless that is empty
  };

  void remember(Event event);
  void advance();
  void take(Expected<store::Page> page, Sequence first);
  // The events must follow on from `position_`.
  void dispatch(std::span<Event> events);
  // Gives waiting groups their events: as many as the pace allows, or all.
  void serve(bool all = false);
  void free_served();
  // Leaves it to the watchers to read up to there.
  void skip_to(Sequence sequence);

  Context& context_;
  const std::string stream_;
  std::list<Watcher*> unfiltered_;
  wamp::PatternIndex<Group> groups_;
  std::unordered_set<Watcher*> filtered_;
  std::optional<Sequence> last_;
  Sequence position_ = 0;       // watchers with a filter have been told of all up to here
  std::deque<Event> appended_;  // by this node, and not yet dispatched
  std::size_t appended_bytes_ = 0;
  std::deque<Event> matched_;  // from the oldest that a group waits for
  std::size_t matched_bytes_ = 0;
  std::list<Group*> waiting_;  // in the order of their first events
  Instant next_serve_;         // when the next group is due. In the past, it allows a burst
  std::uint64_t rewinds_ = 0;  // an answer to a request from before a rewind may hold lost events
  bool is_reading_ = false;
  Timer retry_;
  Timer serve_timer_;
};

}  // namespace spillway::streams
