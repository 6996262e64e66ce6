// Opens a client's connection to a router. Any thread may call it.
#pragma once

#include <memory>

#include "transports/channel.hpp"
#include "transports/tls_context.hpp"
#include "transports/url.hpp"
#include "wamp/expected.hpp"

namespace spillway::transports {

// Returns once the transport's handshake is done. The channel does its I/O on a thread of its own,
// and so answers pings while its owner is busy, until the read-ahead is full. A secure URL needs
// `tls`.
Expected<std::unique_ptr<Channel>> dial(const Url& url, Serializer serializer, Instant deadline,
                                        const TlsContext* tls = nullptr);

}  // namespace spillway::transports
