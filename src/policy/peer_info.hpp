// What a transport knows of its client before any WAMP message. It never changes.
#pragma once

#include <cstddef>
#include <limits>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::policy {

struct PeerInfo {
  std::string_view transport;  // a literal: "websocket", "rawsocket" or "inprocess"
  std::string address;         // "127.0.0.1:50412", "unix", or empty in process
  Serializer serializer = Serializer::msgpack;
  std::size_t max_message = std::numeric_limits<std::size_t>::max();  // that the client accepts
};

}  // namespace spillway::policy
