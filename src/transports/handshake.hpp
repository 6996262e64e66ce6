// Both sides of the WebSocket and raw-socket opening handshakes, without I/O. Any thread may
// call these.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "transports/http/http.hpp"
#include "transports/http/origin.hpp"
#include "transports/io/framing.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

// The framing, serializer and size limits agreed in a handshake.
struct NegotiatedOptions {
  Framing framing = Framing::raw_socket;
  Serializer serializer = Serializer::json;
  std::size_t max_incoming = 0;
  std::size_t max_outgoing = std::numeric_limits<std::size_t>::max();
  bool batched = false;
  Role role = Role::server;
  std::uint8_t deflate_window_bits = 0;  // zero without permessage-deflate
};

struct HandshakeResult {
  std::string reply;                            // for the client; a refusal may have none
  std::optional<NegotiatedOptions> negotiated;  // unset for a refusal
  std::string cause;                            // of a refusal
  std::size_t request_size = 0;                 // for a client, the size of the reply
  std::optional<HttpRequest> http_request;      // set for a GET or HEAD without an upgrade
  std::optional<std::string> resume_id;         // from the query of a WebSocket's URL
  std::string forwarded_for;                    // the X-Forwarded-For headers, as one list
};

// A handshake is always accepted or refused within this many bytes.
inline constexpr std::size_t kMaxHandshakeSize = std::size_t{16} << 10;

// `received` is all that the client has sent so far. These return nullopt if more is needed.
std::optional<HandshakeResult> handle_websocket_handshake(std::string_view received,
                                                          std::size_t max_message,
                                                          const OriginRule& origins = {},
                                                          bool allows_deflate = false);
std::optional<HandshakeResult> handle_raw_socket_handshake(std::string_view received,
                                                           std::size_t max_message);

// The client's side. `key` is 16 random bytes in base64, and `received` is all that the router has
// sent so far.
std::string websocket_request(const Url& url, Serializer serializer, const std::string& key);
std::optional<HandshakeResult> handle_websocket_reply(std::string_view received,
                                                      Serializer serializer,
                                                      const std::string& key);
std::string raw_socket_request(Serializer serializer);
std::optional<HandshakeResult> handle_raw_socket_reply(std::string_view received,
                                                       Serializer serializer);

enum class HttpError : std::uint16_t {
  bad_request = 400,
  forbidden = 403,
  not_found = 404,
  timeout = 408,
  upgrade_required = 426,
  too_many_requests = 429,
  headers_too_large = 431,
  unavailable = 503,
};

enum class RawSocketError : std::uint8_t {
  serializer = 1,
  message_size = 2,
  reserved_bits = 3,
  too_many_connections = 4,
};

inline constexpr char kRawSocketMagic = 0x7f;

HandshakeResult refuse(HttpError status, std::string cause);
HandshakeResult refuse(RawSocketError error, std::string cause);
// Refuses a client that sends plain text to a TLS port.
HandshakeResult refuse_plain_text(char first);

}  // namespace spillway::transports
