#include "dial.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

namespace wampload {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

template <typename Address>
Descriptor connect_to(int family, const Address& address) {
  Descriptor socket(::socket(family, SOCK_STREAM, 0));
  require(socket.get() >= 0, "socket");
  const int on = 1;
  const timeval patience{10, 0};
  if (family == AF_INET) ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  require(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
          "connect");
  return socket;
}

Descriptor open_socket(const Options& options) {
  if (options.socket_file.empty()) {
    return connect_to(AF_INET,
                      sockaddr_in{AF_INET, htons(options.port), {htonl(INADDR_LOOPBACK)}, {}});
  }
  sockaddr_un address{AF_UNIX, {}};
  options.socket_file.copy(address.sun_path, sizeof address.sun_path - 1);
  return connect_to(AF_UNIX, address);
}

// The server is on loopback, and its certificate is not checked. Both servers get the same cipher.
std::shared_ptr<SSL> start_tls(int socket) {
  static const std::shared_ptr<SSL_CTX> kContext(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  std::shared_ptr<SSL> tls(SSL_new(kContext.get()), SSL_free);
  SSL_set_ciphersuites(tls.get(), "TLS_AES_128_GCM_SHA256");
  SSL_set_mode(tls.get(), SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_set_fd(tls.get(), socket);
  if (SSL_connect(tls.get()) != 1) throw std::runtime_error("no TLS handshake");
  return tls;
}

ssize_t as_system_call(SSL* tls, int result) {
  if (result > 0) return result;
  const int error = SSL_get_error(tls, result);
  errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EIO;
  return -1;
}

void send_all(const Dialled& socket, std::string_view bytes) {
  require(std::cmp_equal(socket.send(bytes), bytes.size()), "send");
}

void ask_for_websocket(const Dialled& socket, const Options& options) {
  std::string request = "GET " + options.path +
                        " HTTP/1.1\r\nHost: 127.0.0.1:" + std::to_string(options.port) +
                        "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                        "Sec-WebSocket-Version: 13\r\n"
                        "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n";
  if (!options.dialect.nats) {
    request += "Sec-WebSocket-Protocol: wamp.2." + options.dialect.serializer() + "\r\n";
  }
  if (options.dialect.deflate) request += "Sec-WebSocket-Extensions: permessage-deflate\r\n";
  send_all(socket, request + "\r\n");
}

// Returns what followed the response.
std::string await_websocket(const Dialled& socket, Dialect dialect) {
  constexpr std::string_view kEnd = "\r\n\r\n";
  std::string response;
  while (response.find(kEnd) == std::string::npos) {
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> buffer{};
    const auto count = socket.receive(buffer);
    if (count <= 0) throw std::runtime_error("no WebSocket handshake");
    response.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (!response.starts_with("HTTP/1.1 101")) {
    throw std::runtime_error(response.substr(0, response.find('\r')));
  }
  if (dialect.deflate && response.find("server_no_context_takeover") == std::string::npos) {
    throw std::runtime_error("the server did not agree to permessage-deflate");
  }
  return response.substr(response.find(kEnd) + kEnd.size());
}

void ask_for_raw_socket(const Dialled& socket, Dialect dialect) {
  const std::array<char, 4> bytes{'\x7f',
                                  dialect.msgpack ? '\xf2'
                                  : dialect.cbor  ? '\xf3'
                                                  : '\xf1',
                                  0, 0};
  send_all(socket, {bytes.data(), bytes.size()});
}

void await_raw_socket(int socket) {
  std::array<char, 4> bytes{};
  if (::recv(socket, bytes.data(), bytes.size(), MSG_WAITALL) != 4 || bytes[0] != '\x7f' ||
      (bytes[1] & 15) == 0) {
    throw std::runtime_error("no raw socket handshake");
  }
}

}  // namespace

Dialled dial(const Options& options) { return finish_dial(options, begin_dial(options)); }

Dialled begin_dial(const Options& options) {
  Dialled dialled{open_socket(options)};
  if (options.dialect.tls) dialled.tls = start_tls(dialled.socket.get());
  if (options.dialect.websocket) {
    ask_for_websocket(dialled, options);
  } else if (!options.dialect.nats) {
    ask_for_raw_socket(dialled, options.dialect);
  }
  return dialled;
}

Dialled finish_dial(const Options& options, Dialled dialled) {
  if (options.dialect.websocket) {
    dialled.unread = await_websocket(dialled, options.dialect);
  } else if (!options.dialect.nats) {
    await_raw_socket(dialled.socket.get());
  }
  return dialled;
}

ssize_t Dialled::send(std::string_view bytes) const {
  if (!tls) return ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return as_system_call(tls.get(),
                        SSL_write(tls.get(), bytes.data(), static_cast<int>(bytes.size())));
}

// Takes whole records while they fit and are ready, so that none stays hidden from epoll.
ssize_t Dialled::receive(std::span<char> buffer) const {
  if (!tls) return ::recv(socket.get(), buffer.data(), buffer.size(), 0);
  ssize_t received = 0;
  for (char next = 0; buffer.size() >= SSL3_RT_MAX_PLAIN_LENGTH;) {
    const int count = SSL_read(tls.get(), buffer.data(), SSL3_RT_MAX_PLAIN_LENGTH);
    if (count <= 0) return received > 0 ? received : as_system_call(tls.get(), count);
    received += count;
    buffer = buffer.subspan(static_cast<std::size_t>(count));
    if (::recv(socket.get(), &next, 1, MSG_PEEK | MSG_DONTWAIT) != 1) break;
  }
  return received;
}

}  // namespace wampload
