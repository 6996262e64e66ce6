// A stub. The real HTTP refusal is built with Beast, which the fuzzers do not link.
#include "transports/handshake.hpp"

namespace spillway::transports {

HandshakeResult refuse(HttpError /*status*/, std::string cause) {
  return {.cause = std::move(cause)};
}

}  // namespace spillway::transports
