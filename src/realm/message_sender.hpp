// Encodes and sends the realm's messages to sessions. It also applies back-pressure: when a
// recipient is congested (the disk cannot keep up with its backlog), the session whose message
// caused the send is paused. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "realm/session.hpp"
#include "realm/session_log.hpp"
#include "realm/wamp_error.hpp"
#include "wamp/codec/encoder.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::realm {

// A realm's running totals, for metrics and spillway.realm.stats.
struct Counters {
  // Keyed by error URI. Only the router's own URIs appear, so the map stays small.
  using ErrorCounts = std::map<std::string, std::uint64_t>;

  // These three exclude the router's own topics and procedures.
  std::uint64_t publications = 0;
  std::uint64_t events = 0;
  std::uint64_t calls = 0;

  std::uint64_t throttle_count = 0;
  Duration rate_limited{};  // the sum over all sessions
  ErrorCounts refused_logins;
  ErrorCounts refused_publications;
};

class MessageSender {
 public:
  explicit MessageSender(SessionLog& log) : log_(log) {}

  // Sets the source: the session whose message the realm is handling, or null.
  void set_source(Session* source) { source_ = source; }

  // The frame must suit the session's serializer and size limit.
  void deliver(Session& to, const FrameRef& frame) {
    if (to.resumable != nullptr) [[unlikely]] {
      to.resumable->flush();
    }
    if (to.congested) [[unlikely]] {
      throttle_source(to);
    }
    to.send_target->send(frame);
  }

  // Returns an error if the message is too large for the session, or its serializer cannot
  // represent it. Does nothing for a closed session.
  std::optional<WampError> send(Session& to, const wamp::Message& message,
                                const FrameLabel& label = {});

  // A fast path. Every client accepts a message of this size.
  void send(Session& to, wamp::Published message) {
    if (to.state != Session::State::closed) deliver(to, wamp::encode(to.serializer, message));
  }

  // Sends ERROR, with the error's message as its only positional argument. If the session cannot
  // take the arguments, it gets fewer.
  void refuse(Session& to, wamp::MessageType type, RequestId request, const WampError& refusal,
              const Value& kwargs = {});

  // These live here because everything that needs them has the MessageSender.
  SessionLog& log() { return log_; }
  Counters& counters() { return counters_; }

  // Pauses reading from the source until Realm::resume_throttled_sources(congested).
  void throttle_source(Session& congested);

 private:
  SessionLog& log_;
  Session* source_ = nullptr;
  Counters counters_;
};

}  // namespace spillway::realm
