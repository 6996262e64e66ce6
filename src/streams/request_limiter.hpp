// Keeps each session's share of the store's queue small, which bounds the wait of the others. A
// session only ever waits for its own requests. Owned by the realm's thread.
#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include "realm/realm.hpp"
#include "streams/common.hpp"

namespace spillway::streams {

class RequestLimiter : public realm::Observer {
 public:
  // A session may have this many publications in the store's queue, or a quarter as many calls. It
  // then waits until half of them have completed.
  static constexpr std::size_t kMaxPublications = 8192;
  static constexpr std::size_t kMaxCalls = kMaxPublications / 4;
  static constexpr std::size_t kMaxReads = 4;

  explicit RequestLimiter(Realm& realm);

  // On false the call must be deferred. It is retried once the session has room.
  bool may_call(SessionId id) const;
  bool may_read(SessionId id) const;

  // A request of several steps must begin the next before it ends the last. Ending one may run the
  // session's deferred messages, so a procedure's handler must not do that.
  void begin_call(SessionId id);
  void end_call(SessionId id) { end(id, kCallWeight); }
  void begin_read(SessionId id);
  void end_read(SessionId id);
  // Pauses a publisher that has no room left.
  void begin_publication(Session& publisher);
  void end_publication(SessionId id) { end(id, 1); }

  // Stops reading from the session until its calls and publications have completed.
  void pause_until_done(Session& session);
  // Runs `read`, which must begin one, as soon as the session has room, unless it leaves first.
  void read_when_possible(SessionId id, std::function<void()> read);

  // No waiting read or call is started after this.
  void stop() { stopped_ = true; }

 private:
  static constexpr std::size_t kCallWeight = kMaxPublications / kMaxCalls;

  struct Load {
    std::size_t pending = 0;  // in publications
    bool is_full = false;
    bool paused_while_full = false;
    bool paused_until_done = false;
    std::size_t reads = 0;
    std::list<std::function<void()>> waiting_reads;
  };

  Load& begin(SessionId id, std::size_t weight);
  void end(SessionId id, std::size_t weight);
  Load* find(SessionId id);
  void on_leave(Session& session) override { loads_.erase(session.id); }

  Realm& realm_;
  std::unordered_map<SessionId, Load> loads_;
  bool stopped_ = false;
};

}  // namespace spillway::streams
