// What a transport knows about its client before any WAMP message. Immutable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::policy {

// Credentials verified by the kernel or by TLS.
struct Credentials {
  std::optional<std::uint32_t> uid, gid, pid;  // of the peer of a Unix socket
  bool tls = false;
  // Empty unless a client certificate was verified.
  std::string certificate_subject;  // as in RFC 2253: "CN=ada,O=Example"
  std::string certificate_common_name;
  std::string certificate_sha256;  // in lower-case hex
  // Channel bindings, as raw bytes. Each is empty where it would not be unique to the connection:
  // the first (RFC 5929) is for TLS 1.2, and the second (RFC 9266) for that and later versions.
  std::string tls_unique, tls_exporter;
};

struct SignedRequest;

struct PeerInfo {
  std::string_view transport;  // a literal: "websocket", "rawsocket", "http" or "inprocess"
  // "127.0.0.1:50412", "unix", or empty in process. Behind a trusted proxy it is the real client's.
  std::string address;
  Serializer serializer = Serializer::msgpack;
  std::size_t max_message = std::numeric_limits<std::size_t>::max();  // the client's limit
  std::shared_ptr<const Credentials> credentials;                     // null when there are none
  std::shared_ptr<const std::string> resume_id;   // from the URL, or null; it may be a secret
  std::shared_ptr<SignedRequest> signed_request;  // null unless an HTTP request logs in by one
  bool is_webhook = false;
};

// What limits count as one client's address: an IPv4 address, or an IPv6 /64 network.
std::string origin_of(std::string_view address);

}  // namespace spillway::policy
