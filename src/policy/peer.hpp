// A client's connection, as its realm sees it. It is called on the realm's thread, wherever the
// connection lives, and never calls the realm back from inside a method.
#pragma once

#include <functional>
#include <spillway/slow_client.hpp>
#include <string>

#include "policy/backlog_report.hpp"
#include "policy/peer_info.hpp"
#include "wamp/frame.hpp"

namespace spillway::policy {

// The last message of a connection.
struct Farewell {
  enum class Kind : std::uint8_t {
    none,
    abort,
    goodbye,              // ahead of the backlog, which is dropped
    goodbye_after_drain,  // behind the backlog
  };

  Kind kind = Kind::goodbye;
  std::string reason;
  std::string message;
};

class Peer {
 public:
  virtual ~Peer() = default;

  virtual const PeerInfo& info() const = 0;
  virtual void send(const FrameRef& frame) = 0;
  virtual void set_policy(const SlowClientPolicy& policy) = 0;

  // Stops or resumes reading. Messages that are under way still arrive.
  virtual void pause(bool paused) = 0;

  // Answers later, on the realm's thread, and counts every frame that was sent before the call.
  virtual void report_backlog(std::function<void(const BacklogReport&)> answer) = 0;

  // The realm's last call.
  virtual void close(Farewell farewell) = 0;
};

}  // namespace spillway::policy
