// The router words its answer to a stray HTTP request with Beast, which the fuzzers leave out.
#include "transports/handshake.hpp"

namespace spillway::transports {

HandshakeAnswer refuse(HttpRefusal /*status*/, std::string cause) {
  return {.cause = std::move(cause)};
}

}  // namespace spillway::transports
