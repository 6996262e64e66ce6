// The router's answers to the two opening handshakes, without I/O. Any thread may call these.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "transports/framing.hpp"
#include "transports/http.hpp"
#include "transports/origin.hpp"

namespace spillway::transports {

// What a handshake has settled.
struct Terms {
  Framing framing = Framing::raw_socket;
  Serializer serializer = Serializer::json;
  std::size_t max_incoming = 0;
  std::size_t max_outgoing = std::numeric_limits<std::size_t>::max();
  bool batched = false;
};

struct HandshakeAnswer {
  std::string reply;           // for the client; a refusal may have none
  std::optional<Terms> terms;  // nothing for a refusal
  std::string cause;           // of a refusal
  std::size_t request_size = 0;
  std::optional<HttpRequest> plain;  // a GET or HEAD that is refused for asking for no upgrade
};

// So many bytes always get an answer.
inline constexpr std::size_t kLongestHandshake = std::size_t{16} << 10;

// `received` is all that the client has sent so far. Nothing while that is too little to answer.
std::optional<HandshakeAnswer> answer_websocket(std::string_view received, std::size_t max_message,
                                                const OriginRule& origins = {});
std::optional<HandshakeAnswer> answer_raw_socket(std::string_view received,
                                                 std::size_t max_message);

enum class HttpRefusal : std::uint16_t {
  bad_request = 400,
  forbidden = 403,
  timeout = 408,
  upgrade_required = 426,
  headers_too_large = 431,
  unavailable = 503,
};

enum class RawSocketRefusal : std::uint8_t {
  serializer = 1,
  reserved_bits = 3,
  too_many_connections = 4,
};

inline constexpr char kRawSocketMagic = 0x7f;

HandshakeAnswer refuse(HttpRefusal status, std::string cause);
HandshakeAnswer refuse(RawSocketRefusal error, std::string cause);
// For a client of a TLS port whose first byte is not that of TLS.
HandshakeAnswer refuse_plain_text(char first);

}  // namespace spillway::transports
