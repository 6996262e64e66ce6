#include "transports/io/bound_address.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace spillway::transports {
namespace {

// The kernel lowers it to net.core.somaxconn.
constexpr int kBacklog = 65535;

[[noreturn]] void fail(const Url& url, const std::string& cause) {
  throw std::runtime_error("cannot listen on " + to_string(url) + ": " + cause);
}

[[noreturn]] void fail(const Url& url, int error) { fail(url, errno_text(error)); }

Descriptor open_socket(int family) {
  return Descriptor(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

bool switch_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  return ::setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
}

in_port_t& port_of(sockaddr& address) {
  return address.sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(address).sin6_port
                                       : reinterpret_cast<sockaddr_in&>(address).sin_port;
}

// Writes the port that was bound back to `address`. On failure, errno says why.
bool listen_on(const Descriptor& socket, addrinfo& address) {
  // Make [::] IPv6-only whatever the system's default, so that 0.0.0.0 can bind the same port.
  const bool is_any_ipv6 =
      address.ai_family == AF_INET6 &&
      IN6_IS_ADDR_UNSPECIFIED(&reinterpret_cast<sockaddr_in6*>(address.ai_addr)->sin6_addr);
  return socket && switch_on(socket, SOL_SOCKET, SO_REUSEADDR) &&
         (!is_any_ipv6 || switch_on(socket, IPPROTO_IPV6, IPV6_V6ONLY)) &&
         ::bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
         ::listen(socket.get(), kBacklog) == 0 &&
         ::getsockname(socket.get(), address.ai_addr, &address.ai_addrlen) == 0;
}

// A hosts file may list one address twice.
bool repeats_an_earlier(const addrinfo* first, const addrinfo& address) {
  for (; first != &address; first = first->ai_next) {
    if (first->ai_addrlen == address.ai_addrlen &&
        std::memcmp(first->ai_addr, address.ai_addr, address.ai_addrlen) == 0) {
      return true;
    }
  }
  return false;
}

void remove_if_stale(const Url& url, const sockaddr_un& address) {
  struct stat file {};
  if (::lstat(url.path.c_str(), &file) != 0) return;
  if (!S_ISSOCK(file.st_mode)) fail(url, "the file exists, and is not a socket");
  const Descriptor probe = open_socket(AF_UNIX);
  if (!probe) fail(url, errno);
  if (::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN || errno == EPROTOTYPE) {
    fail(url, "another program is listening there");
  }
  if (errno != ECONNREFUSED || ::unlink(url.path.c_str()) != 0) fail(url, errno);
}

}  // namespace

BoundAddress::BoundAddress(Url url) : url_(std::move(url)) {
  if (url_.scheme == Scheme::unix_socket) {
    bind_unix();
  } else {
    bind_tcp();
  }
}

BoundAddress::~BoundAddress() {
  if (file_ && file_ == file_at_path()) ::unlink(url_.path.c_str());
}

void BoundAddress::bind_tcp() {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(url_.host.c_str(), nullptr, &hints, &first); error != 0) {
    fail(url_, ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, &::freeaddrinfo);

  int error = 0;
  for (addrinfo* address = first; address != nullptr; address = address->ai_next) {
    port_of(*address->ai_addr) = htons(url_.port);
    if (repeats_an_earlier(first, *address)) continue;
    Descriptor socket = open_socket(address->ai_family);
    if (listen_on(socket, *address)) {
      url_.port = ntohs(port_of(*address->ai_addr));
      sockets_.push_back(std::move(socket));
      continue;
    }
    // A name may have an address that this machine lacks, as localhost has with IPv6 turned off.
    error = errno;
    if (error != EADDRNOTAVAIL && error != EAFNOSUPPORT) fail(url_, error);
  }
  if (sockets_.empty()) fail(url_, error);
}

void BoundAddress::bind_unix() {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (url_.path.size() >= sizeof address.sun_path) {
    fail(url_, "a Unix socket's path may have at most " +
                   std::to_string(sizeof address.sun_path - 1) + " bytes");
  }
  url_.path.copy(address.sun_path, url_.path.size());
  remove_if_stale(url_, address);

  Descriptor socket = open_socket(AF_UNIX);
  if (!socket ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), kBacklog) != 0) {
    fail(url_, errno);
  }
  sockets_.push_back(std::move(socket));
  file_ = file_at_path();
}

std::optional<BoundAddress::FileId> BoundAddress::file_at_path() const {
  struct stat file {};
  if (::lstat(url_.path.c_str(), &file) != 0) return std::nullopt;
  return FileId{file.st_dev, file.st_ino};
}

}  // namespace spillway::transports
