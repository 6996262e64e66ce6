// The in-process transport. Each direction has a bounded queue of frames, like a socket's buffers.
// Either end may be destroyed first, and the client's end may outlive the router.
#pragma once

#include <memory>

#include "policy/limits.hpp"
#include "transports/client_channel.hpp"
#include "transports/transport.hpp"

namespace spillway::transports {

struct InprocessPair {
  std::unique_ptr<ClientChannel> client;
  std::unique_ptr<PendingConnection> router;  // first_message is empty; the caller names the realm
};

InprocessPair make_inprocess_pair(Serializer serializer, const policy::Limits& limits);

}  // namespace spillway::transports
