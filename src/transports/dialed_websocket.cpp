// The client's side of WebSocket, on Beast.
#include "transports/dialed_connection.hpp"
// The header above goes first, for Boost 1.74.
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "policy/log.hpp"
#include "wamp/serializer.hpp"

namespace spillway::transports {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace websocket = beast::websocket;
using ErrorCode = DialedConnection::ErrorCode;

constexpr std::size_t kMaxIncoming = std::size_t{1} << 30;

// What Beast takes for a socket. Its writes are staged, so that a batch costs one system call.
class StagingStream {
 public:
  using executor_type = DialedConnection::Socket::executor_type;

  explicit StagingStream(DialedConnection& connection) : connection_(connection) {}

  executor_type get_executor() noexcept { return connection_.socket().get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    connection_.async_read_some(buffers, std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::size_t size = 0;
    for (const asio::const_buffer buffer : beast::buffers_range_ref(buffers)) {
      connection_.stage({static_cast<const char*>(buffer.data()), buffer.size()});
      size += buffer.size();
    }
    connection_.flush();
    asio::post(get_executor(),
               beast::bind_front_handler(std::forward<Handler>(handler), ErrorCode(), size));
  }

  template <class Handler>
  friend void async_teardown(beast::role_type /*role*/, StagingStream& stream, Handler&& handler) {
    stream.connection_.hang_up();
    asio::post(stream.get_executor(),
               beast::bind_front_handler(std::forward<Handler>(handler), ErrorCode()));
  }

  friend void beast_close_socket(StagingStream& stream) {
    ErrorCode ignored;
    stream.connection_.socket().close(ignored);
  }

 private:
  DialedConnection& connection_;
};

std::string host_header(const Url& url) {
  const bool is_ipv6 = url.host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + url.host + "]" : url.host) + ":" + std::to_string(url.port);
}

class DialedWebSocket final : public DialedConnection {
  std::optional<Failure> shake_hands(const Url& url, Serializer serializer,
                                     Instant deadline) override {
    const std::string subprotocol = "wamp.2." + std::string(wamp::name_of(serializer));
    stream_.set_option(
        websocket::stream_base::decorator([subprotocol](websocket::request_type& request) {
          request.set(beast::http::field::sec_websocket_protocol, subprotocol);
          request.set(beast::http::field::user_agent, "spillway");
        }));
    stream_.text(serializer == Serializer::json);
    stream_.auto_fragment(false);
    stream_.read_message_max(kMaxIncoming);
    const ErrorCode error = complete(deadline, [&](auto done) {
      stream_.async_handshake(response_, host_header(url), url.path.empty() ? "/" : url.path, done);
    });
    if (error == websocket::error::upgrade_declined) {
      return Failure{"the router answered HTTP " + std::to_string(response_.result_int()) + " " +
                     quote(response_.body())};
    }
    if (error) return Failure{"the WebSocket handshake failed: " + describe(error)};
    if (response_[beast::http::field::sec_websocket_protocol] != subprotocol) {
      return Failure{"the router did not agree to " + subprotocol};
    }
    return std::nullopt;
  }

  void read() override {
    stream_.async_read(message_, [this](const ErrorCode& error, std::size_t size) {
      if (error == websocket::error::closed) return end(close_cause());
      if (error) return end(error);
      received({static_cast<const char*>(message_.cdata().data()), size});
      message_.clear();
      if (message_.capacity() > Link::kWindowBytes) message_.shrink_to_fit();
      deliver();
    });
  }

  std::string close_cause() const {
    const websocket::close_reason& close = stream_.reason();
    std::string cause = "the router closed the connection with code " + std::to_string(close.code);
    if (!close.reason.empty()) cause += ": " + quote({close.reason.data(), close.reason.size()});
    return cause;
  }

  void frame(const std::vector<FrameRef>& batch) override { frame_from(batch, 0); }

  void frame_from(const std::vector<FrameRef>& batch, std::size_t index) {
    if (index == batch.size()) return framed();
    stream_.async_write(asio::buffer(batch[index]->bytes().data(), batch[index]->size()),
                        [this, &batch, index](const ErrorCode& error, std::size_t /*size*/) {
                          if (!error) return frame_from(batch, index + 1);
                          link()->refuse_sends();
                          framed();
                        });
  }

  // The read that is under way sees the router's answer.
  void say_last() override {
    stream_.async_close(websocket::close_code::normal, [](const ErrorCode& /*error*/) {});
  }

  websocket::stream<StagingStream, /*deflateSupported=*/false> stream_{*this};
  websocket::response_type response_;
  beast::flat_buffer message_;
};

}  // namespace

std::unique_ptr<DialedConnection> make_dialed_websocket() {
  return std::make_unique<DialedWebSocket>();
}

}  // namespace spillway::transports
