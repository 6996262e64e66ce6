#include "cluster/nats/tls_tunnel.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "base/crypto.hpp"
#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::cluster::nats {
namespace {

using transports::BlockingStream;
using transports::ByteStream;

constexpr std::size_t kMaxLogin = 64 << 10;

// One direction of the tunnel. It reads again only when all that it read has been written.
class Relay {
 public:
  // Starts with what `source` has already received.
  Relay(BlockingStream& source, BlockingStream& target)
      : source_(source.stream()), target_(target.stream()), unsent_(source.received()) {}

  // Does one read or one write, and returns whether it completed.
  bool step() {
    if (ended_) return false;
    if (!unsent_.empty() || target_.has_pending_output()) {
      const transports::IoResult io = target_.write(unsent_);
      unsent_.remove_prefix(io.bytes);
      ended_ = io.ended();
      return await(target_, io);
    }
    const transports::IoResult io = source_.read(buffer_);
    unsent_ = {buffer_.data(), io.bytes};
    if (!io.ended()) return await(source_, io);
    const transports::IoResult shutdown = target_.shutdown_output();
    ended_ = !shutdown.blocked();
    return await(target_, shutdown);
  }

  bool ended() const { return ended_; }
  // What to poll for, after a step that did not complete.
  pollfd awaited() const { return ended_ ? pollfd{-1, 0, 0} : awaited_; }

 private:
  bool await(const ByteStream& stream, const transports::IoResult& io) {
    awaited_ = {stream.descriptor(), transports::poll_event(io.waits_for), 0};
    return io.done();
  }

  ByteStream& source_;
  ByteStream& target_;
  std::vector<char> buffer_ = std::vector<char>(2 * ByteStream::kMinReadBuffer);
  std::string_view unsent_;
  pollfd awaited_{};
  bool ended_ = false;
};

}  // namespace

TlsTunnel::TlsTunnel(const Endpoint& endpoint, const Settings& settings)
    : secret_(crypto::to_hex(crypto::random_bytes(16))), server_(endpoint, settings) {}

TlsTunnel::~TlsTunnel() {
  if (!thread_.joinable()) return;
  ::shutdown(listener(), SHUT_RDWR);
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

std::optional<ClusterError> TlsTunnel::open(Instant deadline) {
  if (auto error = server_.open(deadline)) return error;
  stop_ = Descriptor(::eventfd(0, EFD_CLOEXEC));
  try {
    if (!stop_) throw std::runtime_error(errno_text());
    listener_.emplace(transports::Url{transports::Scheme::tcp, "127.0.0.1", 0, {}});
  } catch (const std::runtime_error& error) {
    return ClusterError{
        ClusterError::Kind::unreachable,
        fmt::format("cannot open a port on loopback for TLS to NATS: {}", error.what())};
  }
  thread_ = std::thread([this, deadline] { run(deadline); });
  return {};
}

// If another process connects first, this attempt fails, and the next uses a new port.
void TlsTunnel::run(Instant deadline) {
  transports::wait_for(listener(), transports::Readiness::readable, deadline);
  Descriptor socket(::accept4(listener(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  ::shutdown(listener(), SHUT_RDWR);
  if (!socket) return;
  BlockingStream client(deadline, {std::move(socket), ByteStream::Family::tcp});
  if (admit(client)) relay(client, deadline);
}

bool TlsTunnel::admit(BlockingStream& client) const {
  // Passes on only what nats.c needs to log in. The TLS fields would make it start TLS itself.
  Value info = Value::object();
  for (const char* key : {"version", "proto", "headers", "max_payload", "nonce"}) {
    if (server_.info().contains(key)) info[key] = server_.info().at(key);
  }
  client.send("INFO " + info.dump() + "\r\n");

  std::string& received = client.received();
  while (received.find('\n') == std::string::npos && received.size() < kMaxLogin) {
    if (client.receive().ended()) return false;
  }
  const std::size_t at = received.find(secret_);
  if (at == std::string::npos) return false;
  received.erase(at, secret_.size());
  return true;
}

// Copies bytes until the server closes its side. The server must answer the login by the deadline,
// since nats.c would busy-wait after that.
void TlsTunnel::relay(BlockingStream& client, Instant deadline) {
  bool answered = false;
  Relay up(client, server_.socket());
  Relay down(server_.socket(), client);
  while (!down.ended()) {
    const bool sent = up.step();
    const bool received = down.step();
    answered = answered || received;
    if (sent || received || down.ended()) continue;
    std::array watched{up.awaited(), down.awaited(), pollfd{stop_.get(), POLLIN, 0}};
    const int ready =
        ::poll(watched.data(), watched.size(), answered ? -1 : transports::poll_timeout(deadline));
    if (ready == 0 || watched.back().revents != 0) return;
  }
}

}  // namespace spillway::cluster::nats
