// One connection's TLS state, on memory buffers. OpenSSL never touches the socket, so it can
// neither raise SIGPIPE nor hide input from the event loop. Not thread-safe.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "policy/peer_info.hpp"
#include "transports/io/byte_stream.hpp"
#include "transports/tls/tls_context.hpp"

struct ssl_st;

namespace spillway::transports {

class TlsSession {
 public:
  static constexpr std::size_t kRecordSize = std::size_t{16} << 10;  // of plain text, at most

  // The router's side.
  explicit TlsSession(const TlsContext& context);
  // The client's side, which accepts only a certificate for `host`. The first decrypt() starts it.
  TlsSession(const TlsContext& context, const std::string& host);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;

  // Advances the handshake, decrypts every complete record into `plain`, and returns the size.
  // `plain` must be one record longer than `received`, to hold a record begun in an earlier call.
  std::size_t decrypt(std::string_view received, std::span<char> plain);
  // Returns false before the handshake is done, and after a close or a failure.
  bool encrypt(std::string_view plain);
  // Queues a close_notify alert.
  void close();

  // The bytes to send. Every call above may append to it, and the caller removes what it sends.
  std::string& output() { return buffers_.output; }
  const std::string& output() const { return buffers_.output; }

  bool is_established() const { return is_established_; }
  // Whether the peer has sent close_notify, or TLS has failed.
  bool input_has_ended() const { return input_has_ended_; }
  // A static string that describes the failure, or null.
  const char* failure() const { return failure_; }
  TlsFault fault() const { return fault_; }

  // The client's credentials. Call it on the router's side, once the session is established.
  policy::Credentials credentials() const;

  // The buffers that OpenSSL's BIO uses instead of a socket.
  struct BioBuffers {
    std::string_view input;
    std::string output;
    int handshake_messages = 0;  // in `input` so far
  };

 private:
  void fail();

  BioBuffers buffers_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  const char* failure_ = nullptr;
  TlsFault fault_ = TlsFault::other;
  bool is_established_ = false;
  bool input_has_ended_ = false;
  bool is_closed_ = false;
};

}  // namespace spillway::transports
