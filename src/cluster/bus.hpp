// One realm's connection to NATS. It is called, and calls back, on the realm's thread: never from
// inside a method, and never once it is destroyed. No method but flush() waits.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/timers.hpp"
#include "wamp/expected.hpp"

namespace spillway::cluster {

using Headers = std::map<std::string, std::string, std::less<>>;

// The views last for the call that it is passed to.
struct BusMessage {
  std::string_view subject;
  std::string_view reply;
  std::string_view data;
  Headers headers;  // a status line is "Status" and "Description"
};

// Why NATS cannot do something.
struct Trouble {
  enum class Kind : std::uint8_t {
    unreachable,  // not connected: nothing was sent
    nobody,       // nothing listens on the subject
    timeout,      // it may or may not have been done
    refused,      // for good: credentials, a certificate, permissions or settings
  };

  Kind kind;
  std::string message;
};

class Bus {
 public:
  using Handler = std::function<void(const BusMessage&)>;
  using Answer = std::function<void(Expected<const BusMessage*, Trouble>)>;

  // Destroying it ends the calls of its handler, and the handler may do so.
  class Subscription {
   public:
    virtual ~Subscription() = default;
  };

  virtual ~Bus() = default;

  // Empty while connected. The bus connects, and reconnects, by itself and for ever.
  virtual std::optional<Trouble> trouble() const = 0;
  // Of one message's data and headers together.
  virtual std::size_t max_payload() const = 0;
  // A subject that nobody else uses.
  virtual std::string new_inbox() = 0;

  // At most once, and in order. While disconnected it is dropped, not kept for later.
  virtual void publish(const std::string& subject, std::string_view data,
                       const std::string& reply = {}) = 0;
  // It may be made while disconnected, and outlasts a reconnection.
  virtual std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) = 0;
  // Answers exactly once. Any number may be under way, and they are sent in order.
  virtual void request(const std::string& subject, std::string_view data, const Headers& headers,
                       Duration timeout, Answer answer) = 0;

  // For a shutdown: makes the calls that are due, and runs the realm's timers, until `done` or for
  // as long as `patience`. Whether it is done.
  virtual bool flush(const std::function<bool()>& done, Duration patience) = 0;
};

}  // namespace spillway::cluster
