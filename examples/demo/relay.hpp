// A TCP relay on loopback that stands for a network which can fail. It has a thread of its own, and
// any other may call it.
#pragma once

#include <netdb.h>  // and with it sockaddr_in
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace demo {

class Relay {
 public:
  // `target` is a ws://HOST:PORT URL, with or without a path.
  explicit Relay(const std::string& target) : target_(resolve(target)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* name = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_.descriptor, name, size) != 0 || ::listen(listener_.descriptor, 8) != 0 ||
        ::getsockname(listener_.descriptor, name, &size) != 0) {
      throw std::system_error(errno, std::generic_category(), "the relay cannot listen");
    }
    url_ = "ws://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] { run(); });
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() {
    ::shutdown(listener_.descriptor, SHUT_RDWR);  // ends run()
    thread_.join();
  }

  const std::string& url() const { return url_; }

  // The open connections swallow all that is sent from now on, and neither end is told. New ones
  // are turned away until mend().
  void fail() {
    is_down_ = true;
    ++failures_;
  }
  void mend() { is_down_ = false; }

 private:
  using Address = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

  struct Socket {
    explicit Socket(int opened) : descriptor(opened) {}
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket() { ::close(descriptor); }
    int descriptor;
  };

  // One direction of a connection.
  struct Flow {
    std::shared_ptr<Socket> from;
    std::shared_ptr<Socket> to;
    int failures = 0;  // before it was opened
  };

  static Address resolve(const std::string& url) {
    const std::size_t start = url.find("//") + 2;
    const std::string authority = url.substr(start, url.find('/', start) - start);
    const std::size_t colon = authority.rfind(':');
    std::string host = authority.substr(0, colon);
    if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), authority.substr(colon + 1).c_str(), &hints, &found) != 0) {
      throw std::runtime_error("the relay cannot find " + url);
    }
    return {found, ::freeaddrinfo};
  }

  void run() {
    while (true) {
      std::vector<pollfd> watched{{.fd = listener_.descriptor, .events = POLLIN}};
      for (const Flow& flow : flows_)
        watched.push_back({.fd = flow.from->descriptor, .events = POLLIN});
      if (::poll(watched.data(), watched.size(), -1) < 0) continue;
      if ((watched[0].revents & POLLHUP) != 0) return;
      std::size_t at = 0;
      flows_.remove_if(
          [&](const Flow& flow) { return watched[++at].revents != 0 && !pass_on(flow); });
      if (watched[0].revents != 0) admit();
    }
  }

  void admit() {
    const int failures = failures_;
    const auto near = std::make_shared<Socket>(::accept(listener_.descriptor, nullptr, nullptr));
    if (near->descriptor < 0 || is_down_) return;
    const auto far = std::make_shared<Socket>(::socket(target_->ai_family, SOCK_STREAM, 0));
    if (::connect(far->descriptor, target_->ai_addr, target_->ai_addrlen) != 0) return;
    flows_.push_back({near, far, failures});
    flows_.push_back({far, near, failures});
  }

  // Returns false once the flow has ended.
  bool pass_on(const Flow& flow) {
    const ssize_t size = ::read(flow.from->descriptor, buffer_.data(), buffer_.size());
    if (flow.failures != failures_) return size > 0;
    if (size > 0 && ::send(flow.to->descriptor, buffer_.data(), static_cast<std::size_t>(size),
                           MSG_NOSIGNAL) == size)
      return true;
    ::shutdown(flow.to->descriptor, SHUT_WR);
    return false;
  }

  Address target_;
  Socket listener_{::socket(AF_INET, SOCK_STREAM, 0)};
  std::string url_;
  std::atomic<bool> is_down_ = false;
  std::atomic<int> failures_ = 0;
  std::list<Flow> flows_;
  std::array<char, 65536> buffer_{};
  std::thread thread_;
};

}  // namespace demo
