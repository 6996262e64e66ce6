// The interface to one realm's NATS connection. Methods and callbacks run on the realm's thread. No
// callback runs inside a method other than flush(), or after the bus is destroyed. Only flush()
// blocks.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/expected.hpp"
#include "base/timers.hpp"

namespace spillway::cluster {

using Headers = std::map<std::string, std::string, std::less<>>;

// The views are valid only during the callback that receives the message.
struct BusMessage {
  std::string_view subject;
  std::string_view reply;
  std::string_view data;
  Headers headers;  // a status line appears as "Status" and "Description"
};

// Why an operation on NATS, or on the cluster, cannot be done.
struct ClusterError {
  enum class Kind : std::uint8_t {
    unreachable,    // not connected: nothing was sent
    no_responders,  // nothing is subscribed to the subject
    timeout,        // the operation may or may not have taken effect
    refused,        // permanent: credentials, a certificate, permissions or settings
  };

  Kind kind;
  std::string message;
};

enum class Urgency : std::uint8_t { normal, urgent };

class Bus {
 public:
  using Handler = std::function<void(const BusMessage&)>;
  using Callback = std::function<void(Expected<const BusMessage*, ClusterError>)>;

  // Destroying it unsubscribes, which is allowed inside its own handler.
  class Subscription {
   public:
    virtual ~Subscription() = default;
  };

  virtual ~Bus() = default;

  // Empty while connected. The bus connects and reconnects by itself, and never gives up.
  virtual std::optional<ClusterError> error() const = 0;
  // How often it has connected. When this changes, the server may be a new or restarted one.
  virtual std::uint64_t connections() const = 0;
  // The limit for one message's data and headers together.
  virtual std::size_t max_payload() const = 0;
  // Returns a unique subject for replies.
  virtual std::string new_inbox() = 0;

  // Delivers at most once, and in order. While disconnected, the message is dropped.
  virtual void publish(const std::string& subject, std::string_view data,
                       const std::string& reply = {}) = 0;
  // Works while disconnected, and the subscription survives a reconnection.
  virtual std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) = 0;
  // Calls back exactly once. Any number of requests may be in flight, and they are sent in order.
  virtual void request(const std::string& subject, std::string_view data, const Headers& headers,
                       Duration timeout, Callback callback) = 0;
  // Like request(), but it may overtake other messages that are not urgent and not yet sent.
  virtual void request_urgently(const std::string& subject, std::string_view data,
                                const Headers& headers, Duration timeout, Callback callback) {
    request(subject, data, headers, timeout, std::move(callback));
  }

  // For shutdown: runs callbacks and the realm's timers until `done` returns true or `timeout`
  // passes. Returns the last result of `done`.
  virtual bool flush(const std::function<bool()>& done, Duration timeout) = 0;
};

}  // namespace spillway::cluster
