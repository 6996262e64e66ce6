#include "transports/io/byte_stream.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>

#include "transports/tls/tls_session.hpp"

namespace spillway::transports {
namespace {

using Status = IoResult::Status;

// Keeps the kernel's queue short. A backlog belongs in the outbox, where policies can act on it and
// a GOODBYE can overtake it.
constexpr int kMaxUnsentBytes = 512 << 10;
constexpr int kKeepaliveIdleSeconds = 30;
constexpr int kKeepaliveIntervalSeconds = 10;
constexpr int kKeepaliveProbes = 3;
// The largest SO_SNDBUF that Linux grants unless net.core.wmem_max has been raised.
constexpr int kUsualSendBufferCap = 2 * 212'992;

// Errors are ignored, because these options are only tuning.
void try_set_option(const Descriptor& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

std::optional<int> size_of_queue(const Descriptor& socket, unsigned long queue) {
  int bytes = 0;
  return ::ioctl(socket.get(), queue, &bytes) == 0 ? std::optional(bytes) : std::nullopt;
}

bool has_queued(const Descriptor& socket, unsigned long queue) {
  return size_of_queue(socket, queue).value_or(0) > 0;
}

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

std::string IoResult::cause(std::string_view peer) const {
  if (tls_failure != nullptr) return std::string("TLS failed: ") + tls_failure;
  if (error != 0) return errno_text(error);
  return "the " + std::string(peer) + " closed the connection";
}

// No TCP_USER_TIMEOUT: it would also end a live client that has stopped reading.
ByteStream::ByteStream(Descriptor socket, Family family, Role role)
    : socket_(std::move(socket)), family_(family) {
  if (family_ != Family::tcp) return;
  try_set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  try_set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  if (role == Role::client) return;
  try_set_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kMaxUnsentBytes);
  try_set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, kKeepaliveIdleSeconds);
  try_set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, kKeepaliveIntervalSeconds);
  try_set_option(socket_, IPPROTO_TCP, TCP_KEEPCNT, kKeepaliveProbes);
}

std::shared_ptr<const policy::Credentials> ByteStream::credentials() const {
  if (tls_) return std::make_shared<const policy::Credentials>(tls_->credentials());
  if (family_ != Family::unix_socket) return nullptr;
  ucred peer{};
  socklen_t width = sizeof peer;
  if (::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &width) != 0) return nullptr;
  return std::make_shared<const policy::Credentials>(policy::Credentials{
      .uid = peer.uid, .gid = peer.gid, .pid = static_cast<std::uint32_t>(peer.pid)});
}

IoResult ByteStream::peek(std::span<char> buffer) const { return receive(buffer, MSG_PEEK); }

IoResult ByteStream::receive(std::span<char> buffer, int flags) const {
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), flags);
  if (count > 0) return {.bytes = static_cast<std::size_t>(count)};
  if (count < 0 && is_transient(errno)) return {.status = Status::blocked};
  return {.status = Status::ended, .error = count == 0 ? 0 : errno};
}

IoResult ByteStream::send(std::span<iovec> parts, std::size_t size) {
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  // Most writes have one part, and the kernel then need not copy a header and a list.
  const ssize_t count =
      parts.size() == 1 ? ::send(socket_.get(), parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL)
                        : ::sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  if (const int error = errno; count < 0 && !is_transient(error)) {
    shutdown_both();
    return {.status = Status::ended, .error = error};
  }
  const std::size_t sent = count < 0 ? 0 : static_cast<std::size_t>(count);
  return {.status = sent == size ? Status::done : Status::blocked,
          .waits_for = Readiness::writable,
          .bytes = sent};
}

void ByteStream::shutdown_both() { ::shutdown(socket_.get(), SHUT_RDWR); }

IoResult ByteStream::shutdown_output() {
  if (tls_) tls_->close();
  const IoResult io = flush();
  if (!io.blocked()) ::shutdown(socket_.get(), SHUT_WR);
  return io;
}

void ByteStream::maximize_send_buffer() {
  if (family_ == Family::tcp) {
    try_set_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
    // TCP grows its buffer past the cap by itself, and asking for more would then shrink it.
    int size = 0;
    socklen_t width = sizeof size;
    ::getsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &size, &width);
    if (size >= kUsualSendBufferCap) return;
  }
  try_set_option(socket_, SOL_SOCKET, SO_SNDBUF, INT_MAX / 2);
}

bool ByteStream::has_unsent() const {
  return has_queued(socket_, family_ == Family::tcp ? SIOCOUTQNSD : SIOCOUTQ);
}

std::size_t ByteStream::unacknowledged() const {
  // The kernel also empties the queue of a connection that has failed.
  const auto bytes = size_of_queue(socket_, SIOCOUTQ);
  pollfd state{socket_.get(), POLLRDHUP, 0};
  return bytes && ::poll(&state, 1, 0) == 0 ? static_cast<std::size_t>(*bytes) : SIZE_MAX;
}

bool ByteStream::has_unread() const { return has_queued(socket_, SIOCINQ); }

}  // namespace spillway::transports
