#include "wire.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace streamload {

Wire::Wire(std::uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  const timeval patience{60, 0};
  ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    ::close(socket_);
    throw std::runtime_error("cannot connect to port " + std::to_string(port));
  }
}

Wire::~Wire() { ::close(socket_); }

std::string_view Wire::take(std::size_t size) {
  while (input_.size() - taken_ < size) exchange();
  taken_ += size;
  return std::string_view(input_).substr(taken_ - size, size);
}

std::string_view Wire::take_line() {
  while (input_.find("\r\n", taken_) == std::string::npos) exchange();
  const std::size_t size = input_.find("\r\n", taken_) - taken_;
  return take(size + 2).substr(0, size);
}

void Wire::exchange() {
  for (std::string_view rest = output_; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent <= 0) throw std::runtime_error("the server stopped reading");
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  output_.clear();
  input_.erase(0, taken_);
  taken_ = 0;

  static std::array<char, 1 << 16> buffer;
  const ssize_t received = ::recv(socket_, buffer.data(), buffer.size(), 0);
  if (received <= 0) throw std::runtime_error("the server stopped answering");
  input_.append(buffer.data(), static_cast<std::size_t>(received));
}

}  // namespace streamload
