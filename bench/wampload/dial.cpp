#include "dial.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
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

void send_all(int socket, std::string_view bytes) {
  require(std::cmp_equal(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size()),
          "send");
}

void ask_for_websocket(int socket, const Options& options) {
  std::string request = "GET " + options.path +
                        " HTTP/1.1\r\nHost: 127.0.0.1:" + std::to_string(options.port) +
                        "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                        "Sec-WebSocket-Version: 13\r\n"
                        "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n";
  if (!options.dialect.nats) {
    request += "Sec-WebSocket-Protocol: wamp.2.";
    request += options.dialect.msgpack ? "msgpack\r\n" : "json\r\n";
  }
  send_all(socket, request + "\r\n");
}

// Returns what followed the response.
std::string await_websocket(int socket) {
  constexpr std::string_view kEnd = "\r\n\r\n";
  std::string response;
  while (response.find(kEnd) == std::string::npos) {
    std::array<char, 4096> buffer{};
    const auto count = ::recv(socket, buffer.data(), buffer.size(), 0);
    if (count <= 0) throw std::runtime_error("no WebSocket handshake");
    response.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (!response.starts_with("HTTP/1.1 101")) {
    throw std::runtime_error(response.substr(0, response.find('\r')));
  }
  return response.substr(response.find(kEnd) + kEnd.size());
}

void ask_for_raw_socket(int socket, Dialect dialect) {
  const std::array<char, 4> bytes{'\x7f', dialect.msgpack ? '\xf2' : '\xf1', 0, 0};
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

Descriptor begin_dial(const Options& options) {
  Descriptor socket = open_socket(options);
  if (options.dialect.websocket) {
    ask_for_websocket(socket.get(), options);
  } else if (!options.dialect.nats) {
    ask_for_raw_socket(socket.get(), options.dialect);
  }
  return socket;
}

Dialled finish_dial(const Options& options, Descriptor socket) {
  Dialled dialled{std::move(socket), {}};
  if (options.dialect.websocket) {
    dialled.unread = await_websocket(dialled.socket.get());
  } else if (!options.dialect.nats) {
    await_raw_socket(dialled.socket.get());
  }
  return dialled;
}

}  // namespace wampload
