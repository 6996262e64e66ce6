// The realm's interface to a client and its outbox. It is called on the realm's thread, whichever
// thread owns the outbox, and never calls back into the realm from inside a method.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <spillway/slow_client.hpp>
#include <string>

#include "policy/backlog_report.hpp"
#include "policy/peer_info.hpp"
#include "policy/rate_limit.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::policy {

// How to close a session: which final message to send, and when.
struct CloseRequest {
  enum class Kind : std::uint8_t {
    none,
    abort,
    goodbye,              // sent at once; the backlog is dropped
    goodbye_after_drain,  // sent after the backlog
  };

  Kind kind = Kind::goodbye;
  std::string reason;
  std::string message;
  std::uint64_t dropped = 0;  // events lost before they reached the connection's outbox
  bool parks = false;         // a resumable session's state is kept, so its backlog is no loss
  // Sends only a WebSocket close code, as stock clients do not reconnect after GOODBYE or ABORT.
  bool omits_message = false;
};

// Waits for room in an outbox, as a stream's follower does.
class Producer {
 public:
  virtual ~Producer() = default;
  virtual void on_low_watermark() = 0;
};

class Peer {
 public:
  virtual ~Peer() = default;

  virtual const PeerInfo& info() const = 0;
  virtual void send(const FrameRef& frame) = 0;
  virtual void set_policy(const SlowClientPolicy& policy) = 0;
  // The peer calls Realm::on_rate_limited() whenever this makes it stop reading.
  virtual void set_rate_limit(const RateLimit& /*limit*/) {}

  // Pauses or resumes reading. Messages may still arrive, as when the connection ends.
  virtual void pause(bool paused) = 0;

  // Calls back later, on the realm's thread. The report counts every frame sent before this call.
  virtual void report_backlog(std::function<void(const BacklogReport&)> callback) = 0;

  // Calls the producer back later, on the realm's thread: see Outbox::await_low_watermark(). A peer
  // that has no outbox on this node never does.
  virtual void await_low_watermark(const std::weak_ptr<Producer>& /*producer*/) {}

  // The session is resumable. From now on the peer sends checkpoint frames, and calls
  // Realm::on_confirmed() and Realm::on_backlog().
  virtual void enable_checkpoints() {}
  // Returns true if the peer will call Realm::flush_events() before it writes this turn's frames.
  virtual bool request_events() { return false; }
  virtual void send_all(std::span<const FrameRef> frames) {
    for (const FrameRef& frame : frames) send(frame);
  }

  // The realm makes no further calls after this one.
  virtual void close(CloseRequest close_request) = 0;
};

// A peer that discards everything, for sessions that have no connection.
class NullPeer : public Peer {
 public:
  explicit NullPeer(PeerInfo info = {}) : info_(std::move(info)) {}

  const PeerInfo& info() const override { return info_; }
  void send(const FrameRef& /*frame*/) override {}
  void set_policy(const SlowClientPolicy& /*policy*/) override {}
  void pause(bool /*paused*/) override {}
  void report_backlog(std::function<void(const BacklogReport&)> /*callback*/) override {}
  void close(CloseRequest /*request*/) override {}

 private:
  PeerInfo info_;
};

}  // namespace spillway::policy
