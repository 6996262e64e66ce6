// Opens a client's connection to a router. Any thread may call it.
#pragma once

#include <memory>

#include "base/expected.hpp"
#include "transports/client_channel.hpp"
#include "transports/tls/tls_context.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

// Returns once the transport's handshake is done. The channel does I/O on its own thread, so it
// answers pings while its owner is busy, until the read-ahead is full. A secure URL needs `tls`.
// Unless `ping_after` is zero, a router that is silent for that long is pinged, and after as long
// again the connection ends.
Expected<std::unique_ptr<ClientChannel>> dial(const Url& url, Serializer serializer,
                                              Instant deadline, const TlsContext* tls = nullptr,
                                              Duration ping_after = {});

}  // namespace spillway::transports
