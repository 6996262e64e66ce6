// Keeps each session's share of the store's queue small. The store runs a realm's requests in
// order, so that is what bounds the wait of the other sessions. Owned by the realm's thread.
#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include "realm/realm.hpp"
#include "streams/common.hpp"

namespace spillway::streams {

class RequestLimiter : public realm::Observer {
 public:
  // A session may have about this many publications in the store's queue, or a quarter as many
  // calls.
  static constexpr std::size_t kMaxPublications = 8192;
  static constexpr std::size_t kMaxCalls = kMaxPublications / 4;
  static constexpr std::size_t kMaxReads = 4;

  RequestLimiter(Realm& realm, Store& store);

  // On false the call must be deferred. It is retried once the session has room.
  bool may_call(SessionId id) const;
  bool may_read(SessionId id) const;

  void count_call(SessionId id);
  // Pauses a publisher that has no room left.
  void count_publication(Session& publisher);

  // A read of several steps must begin the next before it ends the last. end_read() may run the
  // session's deferred messages, so a procedure's handler must not call it.
  void begin_read(SessionId id);
  void end_read(SessionId id);
  // Runs `read`, which must begin one, as soon as the session has room, unless it leaves first.
  void read_when_possible(SessionId id, std::function<void()> read);

  // No waiting read or call is started after this.
  void stop() { stopped_ = true; }

 private:
  // Requests are counted in batches, so that a single one needs no callback.
  struct Load {
    std::size_t in_open_batch = 0;
    std::size_t batches = 0;  // closed, and not yet completed
    bool paused = false;
    std::size_t reads = 0;
    std::list<std::function<void()>> waiting_reads;
  };

  Load& count(SessionId id, std::size_t weight);
  void end_batch(SessionId id);
  Load* find(SessionId id);
  void on_leave(Session& session) override { loads_.erase(session.id); }

  Realm& realm_;
  Store& store_;
  std::unordered_map<SessionId, Load> loads_;
  bool stopped_ = false;
};

}  // namespace spillway::streams
