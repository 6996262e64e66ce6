// Creates a Client on top of an open ClientChannel. Any thread may call it.
#pragma once

#include <memory>
#include <spillway/client.hpp>
#include <string_view>

#include "client/reconnector.hpp"
#include "transports/client_channel.hpp"

namespace spillway::client {

// Sends HELLO and waits for WELCOME, or throws Error. With `send_policy`, the client logs in and
// sends options.slow_client as authextra.slow_client. An in-process client does neither, because
// its router applies the policy directly.
Client connect(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options,
               bool send_policy);

// Dials and logs in, and does so again later if options.reconnect asks for that.
Client connect(const Dial& dial, ClientOptions options);

// Pings a silent router as `options.reconnect` says, but ends with its connection.
Client connect_once(std::string_view url, ClientOptions options);

}  // namespace spillway::client
