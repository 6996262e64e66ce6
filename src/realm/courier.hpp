// Takes messages from the realm to its sessions, and paces whoever feeds a backlog that the disk
// cannot keep up with. It belongs to the realm's thread.
#pragma once

#include <optional>

#include "realm/counters.hpp"
#include "realm/refusal.hpp"
#include "realm/session.hpp"
#include "wamp/messages.hpp"

namespace spillway::realm {

class Courier {
 public:
  // The session whose message is being handled, or null.
  void set_sender(Session* sender) { sender_ = sender; }

  // The frame must suit the session's serializer and size limit.
  void deliver(Session& to, const FrameRef& frame) {
    if (to.congested) [[unlikely]] {
      pace_sender(to);
    }
    to.outlet->send(frame);
  }

  // Says why, if the session cannot take the message. To a closed session it sends nothing.
  std::optional<Refusal> send(Session& to, const wamp::Message& message,
                              const FrameLabel& label = {});

  // Sends ERROR, with the refusal's sentence as its argument.
  void refuse(Session& to, wamp::MessageType type, RequestId request, const Refusal& refusal);

  // Here, because all that counts has the courier at hand.
  Counters& counters() { return counters_; }

  // Stops reading from the sender until the realm releases those that `congested` has paced.
  void pace_sender(Session& congested);

 private:
  Session* sender_ = nullptr;
  Counters counters_;
};

}  // namespace spillway::realm
