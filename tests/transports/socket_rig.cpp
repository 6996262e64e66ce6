#include "socket_rig.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <future>
#include <system_error>

#include "support/certificates.hpp"

namespace spillway::test {

using namespace std::chrono_literals;
using namespace transports;

namespace {

constexpr auto kSocketTimeout = 20s;

[[noreturn]] void fail(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

int family_of(const Url& url) {
  if (url.scheme == Scheme::unix_socket) return AF_UNIX;
  return contains(url.host, ":") ? AF_INET6 : AF_INET;
}

template <class Address>
void connect_to(const Descriptor& socket, const Address& address) {
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    fail("connect");
  }
}

}  // namespace

void LoopThread::run(const std::function<void()>& task) {
  auto packaged = std::make_shared<std::packaged_task<void()>>(task);
  std::future<void> done = packaged->get_future();
  loop.post([packaged] { (*packaged)(); });
  done.get();
}

bool LoopThread::eventually(const std::function<bool()>& condition) {
  const Instant deadline = std::chrono::steady_clock::now() + kSocketTimeout;
  std::promise<bool> outcome;
  std::future<bool> result = outcome.get_future();
  Timer check(loop.timers(), [&] {
    const bool holds = condition();
    if (holds || loop.timers().now() > deadline) {
      outcome.set_value(holds);
    } else {
      check.start(1ms);
    }
  });
  run([&] { check.start(0ms); });
  result.wait();
  run([] {});  // the loop has left the timer's action
  return result.get();
}

void Recorder::send(std::string_view message) {
  outgoing.push_back(Frame::copy_of(message));
  if (written + 1 == outgoing.size()) on_writable();
}

void Recorder::on_message(std::string_view bytes) {
  messages.emplace_back(bytes);
  if (after_message) after_message(*this);
}

void Recorder::on_writable() { written += transport->write(std::span(outgoing).subspan(written)); }

void Recorder::on_fault(std::string_view cause) {
  fault = cause;
  transport->close(Frame::copy_of("abort"), CloseReason::protocol_error, {});
}

void Recorder::on_closed(std::string_view cause) {
  if (closed) throw std::logic_error("on_closed came twice");
  closed = cause;
}

void echo(Recorder& recorder) { recorder.send(recorder.messages.back()); }

Server::Server(const std::string& url, policy::Limits limits,
               std::function<void(Recorder&)> after_message, bool ping_raw_sockets)
    : limits_(limits) {
  ListenerSettings settings{
      *parse_url(url == "unix" ? "unix://" + (directory_.path() / "s").string() : url),
      ping_raw_sockets};
  if (is_secure(settings.url.scheme)) {
    const TestCa::Files files = TestCa::shared().issue("router");
    settings.tls = *TlsContext::for_router({files.certificate, files.key}, false);
  }
  listen(settings, std::move(after_message));
}

Server::Server(const ListenerSettings& settings) { listen(settings, {}); }

void Server::reconfigure(const ListenerSettings& settings) {
  acceptor_.run([&] { listener_->reconfigure(settings); });
}

void Server::listen(const ListenerSettings& settings,
                    std::function<void(Recorder&)> after_message) {
  const auto on_connection = [this, after_message = std::move(after_message)](
                                 std::unique_ptr<PendingConnection> pending,
                                 std::size_t /*bytes*/) {
    worker.loop.post([this, after_message, pending = std::shared_ptr(std::move(pending))] {
      Recorder& recorder = recorders_.emplace_back();
      recorder.after_message = after_message;
      recorder.first_message = pending->first_message;
      recorder.transport = pending->attach(worker.loop);
      recorder.transport->start(recorder);
    });
  };
  acceptor_.run([&] {
    listener_.emplace(group_, settings, on_connection);
    url_ = listener_->url();
  });
}

Server::~Server() {
  stop_listening();
  worker.run([this] { recorders_.clear(); });
}

void Server::stop_listening() {
  acceptor_.run([this] { listener_.reset(); });
}

void Server::with_first(const std::function<void(Recorder&)>& task) {
  if (!first_eventually([](Recorder& first) { return !first.messages.empty(); })) {
    throw std::runtime_error("no connection arrived");
  }
  worker.run([&] { task(recorders_.front()); });
}

bool Server::first_eventually(const std::function<bool(Recorder&)>& condition) {
  return worker.eventually([&] { return !recorders_.empty() && condition(recorders_.front()); });
}

ByteClient::ByteClient(int family) : socket_(::socket(family, SOCK_STREAM, 0)) {
  if (!socket_) fail("socket");
  const timeval timeout{.tv_sec = kSocketTimeout.count()};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

ByteClient::ByteClient(const Url& url) : ByteClient(family_of(url)) { connect(url); }

void ByteClient::connect(const Url& url) {
  is_websocket_ = is_websocket(url.scheme);
  if (family_of(url) == AF_UNIX) {
    sockaddr_un address{.sun_family = AF_UNIX};
    url.path.copy(address.sun_path, sizeof address.sun_path - 1);
    connect_to(socket_, address);
  } else if (family_of(url) == AF_INET6) {
    connect_to(socket_, sockaddr_in6{.sin6_family = AF_INET6,
                                     .sin6_port = htons(url.port),
                                     .sin6_addr = in6addr_loopback});
  } else {
    connect_to(socket_, sockaddr_in{.sin_family = AF_INET,
                                    .sin_port = htons(url.port),
                                    .sin_addr = {htonl(INADDR_LOOPBACK)}});
  }
  if (!is_secure(url.scheme)) return;
  tls_ = std::make_unique<TlsSession>(**TlsContext::for_client({.ca = TestCa::shared().file()}),
                                      url.host);
  std::array<char, 1> nothing{};
  tls_->decrypt({}, nothing);
  send_raw(std::exchange(tls_->output(), {}));
  while (!tls_->is_established()) {
    if (!receive_records()) throw std::runtime_error("the TLS handshake was cut short");
  }
}

bool ByteClient::receive_records() {
  if (tls_->failure() != nullptr) throw std::runtime_error(tls_->failure());
  if (tls_->input_has_ended()) return false;
  std::array<char, TlsSession::kRecordSize> received{};
  std::array<char, 2 * TlsSession::kRecordSize + 1> plain{};
  const ssize_t count = ::recv(socket_.get(), received.data(), received.size(), 0);
  if (count < 0) fail("recv");
  if (count == 0) return false;
  decrypted_.append(plain.data(),
                    tls_->decrypt({received.data(), static_cast<std::size_t>(count)}, plain));
  send_raw(std::exchange(tls_->output(), {}));
  return true;
}

void ByteClient::handshake() {
  send(is_websocket_ ? upgrade_request() : raw_handshake());
  const std::string reply = is_websocket_ ? read_through("\r\n\r\n") : read(4);
  const bool accepted =
      is_websocket_ ? reply.starts_with("HTTP/1.1 101") : (reply.at(1) & 0x0f) == 1;
  if (!accepted) throw std::runtime_error("the handshake was refused: " + reply);
}

ByteClient ByteClient::connected(const Url& url) {
  ByteClient client(url);
  client.handshake();
  client.send(client.to_router("hello"));
  return client;
}

std::string ByteClient::to_router(std::string_view message) const {
  return is_websocket_ ? client_frame(kText, message) : raw_frame(message);
}

std::string ByteClient::from_router(std::string_view message) const {
  return is_websocket_ ? server_frame(kText, message) : raw_frame(message);
}

std::string ByteClient::ping(std::string_view payload) const {
  return is_websocket_ ? client_frame(kPing, payload) : raw_frame(payload, 1);
}

std::string ByteClient::pong_from_router(std::string_view payload) const {
  return is_websocket_ ? server_frame(kPong, payload) : raw_frame(payload, 2);
}

std::string ByteClient::close_from_router(unsigned code, const std::string& reason) const {
  return is_websocket_ ? server_frame(kClose, big_endian(code, 2) + reason) : "";
}

void ByteClient::send(std::string_view bytes) {
  if (!tls_) return send_raw(bytes);
  tls_->encrypt(bytes);
  send_raw(std::exchange(tls_->output(), {}));
}

void ByteClient::send_and_end_tls(std::string_view bytes) {
  tls_->encrypt(bytes);
  tls_->close();
  send_raw(std::exchange(tls_->output(), {}));
}

void ByteClient::send_raw(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) fail("send");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::size_t ByteClient::send_until_stuck(std::string_view bytes) {
  if (!tls_) return send_raw_until_stuck(bytes);
  for (std::size_t sent = 0; sent < bytes.size(); sent += TlsSession::kRecordSize) {
    tls_->encrypt(bytes.substr(sent, TlsSession::kRecordSize));
    const std::string record = std::exchange(tls_->output(), {});
    if (send_raw_until_stuck(record) < record.size()) return sent;
  }
  return bytes.size();
}

std::size_t ByteClient::send_raw_until_stuck(std::string_view bytes) {
  std::size_t sent = 0;
  pollfd room{.fd = socket_.get(), .events = POLLOUT};
  while (sent < bytes.size() && ::poll(&room, 1, /*timeout=*/200) > 0) {
    const ssize_t count =
        ::send(socket_.get(), &bytes[sent], bytes.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0) fail("send");
    sent += static_cast<std::size_t>(count);
  }
  return sent;
}

std::string ByteClient::read(std::size_t size) {
  if (tls_) {
    while (decrypted_.size() < size && receive_records()) {
    }
    std::string bytes = decrypted_.substr(0, size);
    decrypted_.erase(0, size);
    return bytes;
  }
  std::string bytes(size, '\0');
  std::size_t have = 0;
  while (have < size) {
    const ssize_t count = ::recv(socket_.get(), &bytes[have], size - have, 0);
    if (count < 0) fail("recv");
    if (count == 0) break;
    have += static_cast<std::size_t>(count);
  }
  bytes.resize(have);
  return bytes;
}

std::string ByteClient::read_through(std::string_view ending) {
  std::string bytes;
  while (!bytes.ends_with(ending)) bytes += read(1).at(0);
  return bytes;
}

std::string ByteClient::read_to_end() {
  std::string bytes;
  for (std::string more; !(more = read(65536)).empty();) bytes += more;
  return bytes;
}

struct CapturedLog::State {
  std::shared_ptr<spdlog::logger> previous = spdlog::default_logger();
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> sink =
      std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(1000);
};

CapturedLog::CapturedLog() : state_(std::make_unique<State>()) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", state_->sink));
}

CapturedLog::~CapturedLog() { spdlog::set_default_logger(state_->previous); }

std::size_t CapturedLog::count(std::string_view part) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(state_->sink->last_formatted(),
                            [&](const std::string& line) { return contains(line, part); }));
}

}  // namespace spillway::test
