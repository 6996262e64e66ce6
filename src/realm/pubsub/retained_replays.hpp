// Sends retained events to the subscribers that ask for them: in slices, and no faster than each
// reads. A topic's retained event still comes before any later event of that topic. Owned by the
// realm's thread.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>

#include "realm/pubsub/retained_events.hpp"
#include "realm/pubsub/retained_frames.hpp"
#include "realm/session_tasks.hpp"
#include "wamp/codec/event_encoder.hpp"

namespace spillway::realm {

struct Subscription;

class RetainedReplays {
 public:
  using Deliver = std::function<void(wamp::EventEncoder&, const Publication&, const Subscription&,
                                     std::span<Session* const>)>;

  // A replay waits for its subscriber after about this many bytes.
  static constexpr std::size_t kPortionBytes = std::size_t{256} << 10;
  // A client may read nothing until it has finished sending. If a request has to wait this long for
  // a portion to be read, the rest goes into the backlog as fast as that can spill.
  static constexpr Duration kPatience = std::chrono::seconds(1);

  RetainedReplays(RetainedEvents& events, SessionTasks& tasks, Timers& timers, Deliver deliver);

  // The session's later requests wait until the replay ends.
  void start(Session& session, const Subscription& subscription);
  // Must be called before the session leaves a subscription.
  void cancel(const Session& session, const Subscription& subscription);
  // Must be called before a live event is delivered.
  void before_event(std::string_view topic) {
    if (!replays_.empty()) [[unlikely]]
      catch_up(topic);
  }

 private:
  class Replay;

  void catch_up(std::string_view topic);
  void end(SessionId id);

  RetainedEvents& events_;
  SessionTasks& tasks_;
  Timers& timers_;
  Deliver deliver_;
  RetainedFrames frames_{timers_};
  std::unordered_map<SessionId, std::shared_ptr<Replay>> replays_;
};

}  // namespace spillway::realm
