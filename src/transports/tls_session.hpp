// One connection's TLS, without I/O: bytes go in, and bytes come out. OpenSSL never sees the
// socket, so it can neither raise SIGPIPE nor hide input from the event loop. One thread at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "policy/peer_info.hpp"
#include "transports/tls_context.hpp"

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

  // Advances the handshake, and returns the size of the text of every record that is now whole.
  // `plain` must be longer than `received` by a record, for one that was begun earlier.
  std::size_t decrypt(std::string_view received, std::span<char> plain);
  // False unless the handshake is done, and nothing has failed.
  bool encrypt(std::string_view plain);
  // Says that nothing follows.
  void close();

  // What is to be sent. Every call above may add to it, and the caller removes what it sends.
  std::string& output() { return wire_.output; }
  const std::string& output() const { return wire_.output; }

  bool is_established() const { return is_established_; }
  // The peer has said that nothing follows, or TLS has failed.
  bool input_has_ended() const { return input_has_ended_; }
  // A string that lasts for ever, or null.
  const char* failure() const { return failure_; }

  // Of the client, once the router's side is established.
  policy::Credentials credentials() const;

  // What OpenSSL has in place of a socket.
  struct Wire {
    std::string_view input;
    std::string output;
  };

 private:
  void fail();

  Wire wire_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  const char* failure_ = nullptr;
  bool is_established_ = false;
  bool input_has_ended_ = false;
  bool is_closed_ = false;
};

}  // namespace spillway::transports
