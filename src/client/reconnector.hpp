// What a client that reconnects keeps from one connection to the next: how to connect, how long to
// pause, and where to resume. Owned by the client's thread, except where noted.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "client/backoff.hpp"
#include "transports/client_channel.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::client {

// Opens a connection to the client's router, or throws Error.
using Dial = std::function<std::unique_ptr<transports::ClientChannel>()>;

// Whether a session or a login that ended for this reason may succeed if it is tried again.
bool is_passing_end(std::string_view reason);
// The same for the refusal of a request, as when the router's authorizer is not back yet.
bool is_passing_refusal(std::string_view error);

class Reconnector {
 public:
  // Throws Error if the options make no sense.
  Reconnector(Dial dial, const ReconnectOptions& options, Value hello_details);

  std::unique_ptr<transports::ClientChannel> dial() const { return dial_(); }
  // The details for the next HELLO, which ask to resume.
  Value hello() const;

  void on_welcome(bool resumed);
  // Whether every WELCOME since the last call said that it resumed.
  bool take_resumed() { return std::exchange(all_resumed_, true); }
  void on_connection_ended();

  void on_event(PublicationId publication) { position_ = publication; }
  // The router may repeat this one publication, if it matched several subscriptions.
  bool resumed_after(PublicationId publication) const { return resumed_after_ == publication; }

  std::chrono::milliseconds next_pause() { return backoff_.next(); }
  // Returns at the deadline, or after a wake().
  void sleep_until(Instant deadline);
  // Any thread may call it.
  void wake();

 private:
  Dial dial_;
  Value hello_;
  Backoff backoff_;
  Instant welcomed_at_ = std::chrono::steady_clock::now();
  bool all_resumed_ = true;
  std::optional<PublicationId> position_;
  std::optional<PublicationId> resumed_after_;

  std::mutex mutex_;  // guards this group
  bool is_woken_ = false;
  std::condition_variable woken_;
};

}  // namespace spillway::client
