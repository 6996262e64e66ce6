// A connection without a socket. Each direction holds a bounded window of frames, as a socket's
// buffers would. Either end may be destroyed first, and the client's end may outlive the router.
#pragma once

#include <memory>

#include "policy/limits.hpp"
#include "transports/channel.hpp"
#include "transports/transport.hpp"

namespace spillway::transports {

struct InprocessPair {
  std::unique_ptr<Channel> client;
  std::unique_ptr<Arrival> router;  // its first_message() is empty: the host has named the realm
};

InprocessPair make_inprocess_pair(Serializer serializer, const policy::Limits& limits);

}  // namespace spillway::transports
