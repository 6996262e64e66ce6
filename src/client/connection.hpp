// One connection of a client, with the WAMP session on it. A client that reconnects has one after
// another, so whatever names a request id stays with the connection that the id belongs to.
#pragma once

#include <memory>
#include <spillway/client.hpp>
#include <utility>

#include "client/inbox.hpp"
#include "client/sender.hpp"
#include "transports/client_channel.hpp"

namespace spillway::client {

struct Connection {
  explicit Connection(std::unique_ptr<transports::ClientChannel> opened)
      : channel(std::move(opened)) {}

  // Sends HELLO, answers a challenge and waits for WELCOME, or throws Error.
  void join(const ClientOptions& options, Value hello_details);

  // Any thread may use these two.
  const std::unique_ptr<transports::ClientChannel> channel;
  Sender sender{*channel};
  // Owned by the client's thread.
  Inbox inbox{*channel};

  // What WELCOME said. These do not change once the connection is shared.
  SessionId session{};
  bool resumed = false;
  bool dealer_cancels = false;
  bool dealer_times_out = false;
};

}  // namespace spillway::client
