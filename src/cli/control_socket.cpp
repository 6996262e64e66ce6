// The request is the line "reload". The reply is the line "ok" and one line for each key that needs
// a restart, or the line "failed" and the cause. The router then closes the connection.
#include "cli/control_socket.hpp"

#include <sys/socket.h>

#include <sstream>

#include "base/log.hpp"
#include "transports/io/blocking_stream.hpp"

namespace spillway::cli {
namespace {

constexpr std::string_view kReloadRequest = "reload\n";
constexpr std::string_view kReloaded = "ok\n";
constexpr std::string_view kNotReloaded = "failed\n";

using transports::BlockingStream;

// Reads until end of input, or until about `limit` bytes have arrived.
const std::string& receive_text(BlockingStream& socket, std::size_t limit) {
  while (socket.received().size() < limit && !socket.receive().ended()) continue;
  return socket.received();
}

std::string to_reply(const ReloadOutcome& outcome) {
  if (!outcome) return std::string(kNotReloaded) + outcome.error().message;
  std::string text(kReloaded);
  for (const std::string& key : *outcome) text.append(key).append("\n");
  return text;
}

}  // namespace

ControlSocket::ControlSocket(const std::string& path)
    : address_({.scheme = transports::Scheme::unix_socket, .path = path}) {}

void ControlSocket::answer(const std::function<ReloadOutcome()>& reload) const {
  Descriptor socket(::accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return;
  // The deadline bounds how long a stalled client can delay signal handling.
  BlockingStream client(std::chrono::steady_clock::now() + std::chrono::seconds(5),
                        {std::move(socket), transports::ByteStream::Family::unix_socket});
  const auto peer = client.stream().credentials();
  if (!peer || (peer->uid != 0U && peer->uid != ::geteuid())) {
    return client.send(to_reply(Failure{"only root and the router's own user may reload it"}));
  }
  if (receive_text(client, kReloadRequest.size()) == kReloadRequest)
    client.send(to_reply(reload()));
}

ReloadOutcome request_reload(const std::string& path) {
  BlockingStream socket(Instant::max());
  if (const auto failure =
          socket.connect({.scheme = transports::Scheme::unix_socket, .path = path})) {
    return Failure{fmt::format("cannot reach a router at {}: {}", path, failure->message)};
  }
  socket.send(kReloadRequest);
  const std::string& answer = receive_text(socket, std::size_t{1} << 20);
  if (answer.starts_with(kNotReloaded)) return Failure{answer.substr(kNotReloaded.size())};
  if (!answer.starts_with(kReloaded)) {
    return Failure{fmt::format("the router at {} hung up without an answer", path)};
  }
  std::vector<std::string> keys;
  std::istringstream lines(answer.substr(kReloaded.size()));
  for (std::string key; std::getline(lines, key);) keys.push_back(key);
  return keys;
}

}  // namespace spillway::cli
