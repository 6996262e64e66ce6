#include "transports/dialed_connection.hpp"

#include <sys/un.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <thread>

#include "transports/dial.hpp"

namespace spillway::transports {
namespace {

namespace asio = boost::asio;

constexpr std::chrono::seconds kLinger{2};

class DialedChannel final : public LinkedChannel {
 public:
  DialedChannel(std::unique_ptr<DialedConnection> connection, Serializer serializer)
      : LinkedChannel(connection->link(), serializer, connection->max_message()),
        connection_(std::move(connection)),
        thread_([this] { connection_->run(); }) {}
  DialedChannel(const DialedChannel&) = delete;
  DialedChannel& operator=(const DialedChannel&) = delete;

  ~DialedChannel() override {
    close();
    thread_.join();
  }

 private:
  std::unique_ptr<DialedConnection> connection_;
  std::thread thread_;
};

}  // namespace

Expected<std::unique_ptr<Channel>> dial(const Url& url, Serializer serializer, Instant deadline,
                                        const TlsContext* tls) {
  auto connection = is_websocket(url.scheme) ? make_dialed_websocket() : make_dialed_raw_socket();
  if (const auto failure = connection->open(url, serializer, deadline, tls)) {
    return Failure{"cannot connect to " + to_string(url) + ": " + failure->message};
  }
  return std::unique_ptr<Channel>(
      std::make_unique<DialedChannel>(std::move(connection), serializer));
}

std::optional<Failure> DialedConnection::open(const Url& url, Serializer serializer,
                                              Instant deadline, const TlsContext* tls) {
  if (is_secure(url.scheme) && tls == nullptr) return Failure{"nothing says whom to trust"};
  if (const ErrorCode error = connect(url, deadline)) return Failure{error.message()};
  if (is_secure(url.scheme)) {
    if (auto failure = start_tls(*tls, url, deadline)) return failure;
  }
  return shake_hands(url, serializer, deadline);
}

DialedConnection::ErrorCode DialedConnection::connect(const Url& url, Instant deadline) {
  const auto connect_to = [&](const Socket::endpoint_type& endpoint) {
    return complete(deadline, [&](auto done) { socket_.async_connect(endpoint, done); });
  };
  if (url.scheme == Scheme::unix_socket) {
    if (url.path.size() >= sizeof(sockaddr_un::sun_path)) return asio::error::name_too_long;
    return connect_to(asio::local::stream_protocol::endpoint(url.path));
  }
  ErrorCode error;
  ErrorCode ignored;
  asio::ip::tcp::resolver resolver(io_);
  for (const auto& entry : resolver.resolve(url.host, std::to_string(url.port), error)) {
    socket_.close(ignored);
    error = connect_to(entry.endpoint());
    if (!error || error == asio::error::timed_out) break;
  }
  if (!error) socket_.set_option(asio::ip::tcp::no_delay(true), error);
  if (!error) socket_.set_option(asio::socket_base::keep_alive(true), error);
  return error;
}

void DialedConnection::run() {
  link_->set_bell([this] { asio::post(io_, [this] { serve(); }); });
  read();
  io_.run();
  link_->set_bell({});
  ErrorCode ignored;
  socket_.close(ignored);
}

void DialedConnection::serve() {
  link_->answer_bell();
  if (!closing_ && link_->client_closed()) {
    closing_ = true;
    linger_.expires_after(kLinger);
    linger_.async_wait([this](const ErrorCode& /*error*/) { io_.stop(); });
  }
  if (stalled_) deliver();
  take_batch();
}

void DialedConnection::deliver() {
  // A socket that is closed with bytes unread is reset, which can cost the router what we sent.
  const std::size_t taken = closing_ ? incoming_.size() : link_->offer(incoming_);
  incoming_.erase(incoming_.begin(), incoming_.begin() + static_cast<std::ptrdiff_t>(taken));
  stalled_ = !incoming_.empty();
  if (stalled_) return;
  if (!end_cause_) return read();
  link_->end(nullptr, *end_cause_);
  io_.stop();
}

void DialedConnection::end(std::string cause) {
  end_cause_ = std::move(cause);
  deliver();
}

std::string DialedConnection::describe(const ErrorCode& error) const {
  if (tls_ && tls_->session.failure() != nullptr) {
    return std::string("TLS failed: ") + tls_->session.failure();
  }
  return error == asio::error::eof ? "the router closed the connection" : error.message();
}

// One batch is being written and one is staged, at most: the rest waits in the link.
void DialedConnection::take_batch() {
  if (said_last_) return;
  take_again_ = framing_ || !staged_.empty();
  if (take_again_) return;
  const bool open = link_->take(batch_);
  if (!batch_.empty()) {
    take_again_ = !open;
    framing_ = true;
    frame(batch_);
  } else if (!open) {
    said_last_ = true;
    say_last();
  }
}

void DialedConnection::framed() {
  framing_ = false;
  batch_.clear();
  flush();
}

void DialedConnection::stage(std::string_view bytes) {
  if (!cannot_write_) staged_.append(bytes);
}

void DialedConnection::hang_up() {
  hanging_up_ = true;
  flush();
}

void DialedConnection::flush() {
  if (framing_ || !writing_.empty()) return;
  if (std::exchange(take_again_, false)) link_->ring();
  if (tls_) encrypt_staged();
  if (staged_.empty()) {
    ErrorCode ignored;
    if (hanging_up_) socket_.shutdown(Socket::shutdown_send, ignored);
    return;
  }
  writing_.swap(staged_);
  asio::async_write(socket_, asio::buffer(writing_), [this](const ErrorCode& error, std::size_t) {
    writing_.clear();
    if (writing_.capacity() > 2 * Link::kWindowBytes) writing_.shrink_to_fit();
    if (error) {
      // Reading goes on: the router's last messages say why.
      cannot_write_ = true;
      staged_.clear();
      link_->refuse_sends();
    }
    flush();
  });
}

}  // namespace spillway::transports
