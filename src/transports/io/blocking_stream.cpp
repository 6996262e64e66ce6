#include "transports/io/blocking_stream.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <vector>

#include "base/descriptor.hpp"

namespace spillway::transports {
namespace {

// Returns an errno, or zero if `stream` is now connected.
int connect_to(const sockaddr* address, socklen_t size, Instant deadline, ByteStream& stream) {
  Descriptor socket(::socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int error = socket && ::connect(socket.get(), address, size) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    if (!wait_for(socket.get(), Readiness::writable, deadline)) return ETIMEDOUT;
    socklen_t width = sizeof error;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &width);
  }
  if (error != 0) return error;
  using Family = ByteStream::Family;
  const Family family = address->sa_family == AF_UNIX ? Family::unix_socket : Family::tcp;
  stream = ByteStream(std::move(socket), family, Role::client);
  return 0;
}

std::optional<Failure> failure_of(int error) {
  if (error == 0) return std::nullopt;
  return Failure{errno_text(error)};
}

}  // namespace

int poll_timeout(Instant deadline) {
  const Instant now = std::chrono::steady_clock::now();
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline, now) - now);
  return static_cast<int>(std::min<std::int64_t>(left.count(), INT_MAX));
}

bool wait_for(int descriptor, Readiness readiness, Instant deadline) {
  pollfd watched{descriptor, poll_event(readiness), 0};
  while (const int timeout = poll_timeout(deadline)) {
    if (::poll(&watched, 1, timeout) == 1) return true;
  }
  return false;
}

std::optional<Failure> BlockingStream::connect(const Url& url) {
  if (url.scheme == Scheme::unix_socket) {
    sockaddr_un address{AF_UNIX, {}};
    if (url.path.size() >= sizeof address.sun_path) return failure_of(ENAMETOOLONG);
    url.path.copy(address.sun_path, url.path.size());
    return failure_of(
        connect_to(reinterpret_cast<sockaddr*>(&address), sizeof address, deadline_, stream_));
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  int error = ::getaddrinfo(url.host.c_str(), std::to_string(url.port).c_str(), &hints, &first);
  if (error != 0) return Failure{::gai_strerror(error)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    // An address that does not answer must leave time for the others.
    const Instant now = std::chrono::steady_clock::now();
    const Instant limit = address->ai_next != nullptr ? now + (deadline_ - now) / 2 : deadline_;
    error = connect_to(address->ai_addr, address->ai_addrlen, limit, stream_);
    if (error == 0) break;
  }
  return failure_of(error);
}

template <class Predicate>
IoResult BlockingStream::receive_until(Predicate is_done) {
  std::vector<char> buffer(ByteStream::kMinReadBuffer);
  while (true) {
    const IoResult io = stream_.read(buffer);
    received_.append(buffer.data(), io.bytes);
    if (is_done()) return {};
    if (io.ended()) return io;
    if (!wait_for(stream_.descriptor(), io.waits_for, deadline_)) {
      return {.status = IoResult::Status::ended, .error = ETIMEDOUT};
    }
  }
}

IoResult BlockingStream::start_tls(const TlsContext& context, const std::string& host) {
  received_.clear();
  stream_.start_tls(context, host);
  return receive_until([this] { return stream_.is_tls_established(); });
}

IoResult BlockingStream::receive() {
  return receive_until([this, before = received_.size()] { return received_.size() > before; });
}

void BlockingStream::send(std::string_view bytes) {
  IoResult io;
  do {
    io = stream_.write(bytes);
    bytes.remove_prefix(io.bytes);
  } while (io.blocked() && wait_for(stream_.descriptor(), io.waits_for, deadline_));
}

}  // namespace spillway::transports
