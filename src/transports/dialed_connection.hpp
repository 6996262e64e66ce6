// The I/O behind a dialed channel: moves frames between a link and a socket, and leaves the framing
// to a subclass. It belongs to the thread that opens it, and then to the one that runs it.
#pragma once

#include <utility>
// Boost 1.74 needs <utility> first.
#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transports/link.hpp"
#include "transports/tls_session.hpp"
#include "transports/url.hpp"
#include "wamp/expected.hpp"

namespace spillway::transports {

class DialedConnection {
 public:
  using ErrorCode = boost::system::error_code;
  using Socket = boost::asio::generic::stream_protocol::socket;
  using executor_type = Socket::executor_type;

  DialedConnection() = default;
  DialedConnection(const DialedConnection&) = delete;
  DialedConnection& operator=(const DialedConnection&) = delete;
  virtual ~DialedConnection() { link_->set_bell({}); }

  std::optional<Failure> open(const Url& url, Serializer serializer, Instant deadline,
                              const TlsContext* tls);
  // Returns when the connection has ended, at most 2 s after the link's client has closed.
  void run();

  const std::shared_ptr<Link>& link() const { return link_; }
  // The largest message that the router said it accepts.
  virtual std::size_t max_message() const { return std::numeric_limits<std::size_t>::max(); }

  Socket& socket() { return socket_; }
  // These two make it a stream that Asio can read plain text from.
  executor_type get_executor() noexcept { return socket_.get_executor(); }
  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (!tls_) return socket_.async_read_some(buffers, std::forward<Handler>(handler));
    boost::asio::mutable_buffer first;
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto it = boost::asio::buffer_sequence_begin(buffers); it != end && first.size() == 0;
         ++it) {
      first = *it;
    }
    // Shared, because a handler may be one that cannot be copied.
    read_decrypted(first,
                   [done = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
                       const ErrorCode& error, std::size_t size) { (*done)(error, size); });
  }
  // Bytes go out with the batch that is being framed, or at the next flush().
  void stage(std::string_view bytes);
  void flush();
  // Shuts the sending side once all that is staged has gone out.
  void hang_up();

 protected:
  // Starts an operation with `start(completion)`, and runs the loop until it completes.
  template <class Start>
  ErrorCode complete(Instant deadline, Start start) {
    auto outcome = std::make_shared<std::optional<ErrorCode>>();
    start([outcome](const ErrorCode& error, auto&&... /*results*/) { *outcome = error; });
    while (!*outcome && io_.run_one_until(deadline) > 0) {
    }
    return outcome->value_or(boost::asio::error::timed_out);
  }

  virtual std::optional<Failure> shake_hands(const Url& url, Serializer serializer,
                                             Instant deadline) = 0;
  // Reads, passes each whole message to received(), and then calls deliver() or end().
  virtual void read() = 0;
  // Stages the batch, which stays as it is until framed() is called.
  virtual void frame(const std::vector<FrameRef>& batch) = 0;
  // Tells the router that nothing follows. Reading goes on until it closes too.
  virtual void say_last() = 0;

  void received(std::string_view message) { incoming_.push_back(Frame::copy_of(message)); }
  void deliver();
  void framed();
  // Takes effect once what was received has been delivered.
  void end(std::string cause);
  void end(const ErrorCode& error) { end(describe(error)); }
  std::string describe(const ErrorCode& error) const;

 private:
  using OnRead = std::function<void(const ErrorCode&, std::size_t)>;

  struct Tls {
    Tls(const TlsContext& context, const std::string& host) : session(context, host) {}

    TlsSession session;
    std::array<char, 4 * TlsSession::kRecordSize> received{};
    std::array<char, 5 * TlsSession::kRecordSize> plain{};
    std::string_view unread;  // of `plain`
  };

  ErrorCode connect(const Url& url, Instant deadline);
  void serve();
  void take_batch();

  // In dialed_tls.cpp.
  std::optional<Failure> start_tls(const TlsContext& context, const Url& url, Instant deadline);
  void decrypt(std::size_t received);
  void receive_records(std::function<void(const ErrorCode&)> done);
  void read_decrypted(boost::asio::mutable_buffer buffer, OnRead done);
  void encrypt_staged();

  std::unique_ptr<Tls> tls_;
  boost::asio::io_context io_{1};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> busy_{
      io_.get_executor()};
  Socket socket_{io_};
  boost::asio::steady_timer linger_{io_};
  std::shared_ptr<Link> link_ = std::make_shared<Link>();

  std::vector<FrameRef> incoming_;
  std::optional<std::string> end_cause_;
  bool stalled_ = false;  // on a full window
  bool closing_ = false;

  std::vector<FrameRef> batch_;
  std::string staged_;
  std::string writing_;
  bool framing_ = false;
  bool take_again_ = false;
  bool said_last_ = false;
  bool hanging_up_ = false;
  bool cannot_write_ = false;
};

std::unique_ptr<DialedConnection> make_dialed_raw_socket();
std::unique_ptr<DialedConnection> make_dialed_websocket();

}  // namespace spillway::transports
