#include "transports/dial.hpp"

#include <thread>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "transports/framed_connection.hpp"
#include "transports/io/blocking_stream.hpp"
#include "transports/keep_alive.hpp"

namespace spillway::transports {
namespace {

// Moves frames between a FramePipe and a connection. It stops the loop once the connection has
// ended, which is at most 2 s after the client has closed the pipe. Owned by the loop's thread.
class SocketClient final : private SocketWatch::Observer, private KeepAlive::Observer {
 public:
  // `unparsed` is input that the handshake had already read.
  SocketClient(EventLoop& loop, FramePipe& pipe, FramedConnection connection,
               std::span<char> unparsed, Duration ping_after)
      : loop_(loop),
        pipe_(pipe),
        connection_(std::move(connection)),
        keep_alive_(loop.timers(), {ping_after, ping_after}, *this) {
    watch_.emplace(loop, connection_.stream().descriptor(),
                   static_cast<SocketWatch::Observer&>(*this));
    pipe_.set_notifier([this] { loop_.post([this] { on_pipe_ready(); }); });
    keep_alive_.start();
    parse(unparsed);
  }
  ~SocketClient() override { pipe_.set_notifier({}); }

 private:
  void on_pipe_ready() {
    pipe_.rearm_notifier();
    if (!closing_ && pipe_.client_closed()) {
      closing_ = true;
      close_deadline_.start(Linger::kMaxDuration);
    }
    if (!incoming_.empty()) deliver();
    send();
  }

  void on_ready(Readiness /*readiness*/) override {
    // Room to write counts too: it is awaited only when full, so the router has read something.
    keep_alive_.on_activity();
    send();
    if (!wants_input()) return;
    const std::span<char> buffer = loop_.read_buffer();
    const IoResult io = connection_.stream().read(buffer);
    if (io.ended()) return end(io.cause("router"));
    read_waits_for_ = io.waits_for;
    parse(buffer.first(io.bytes));
  }

  void on_watch_error(std::string_view cause) override { end(std::string(cause)); }

  // A client that is behind with its messages does not read, and so would not see the PONG.
  bool has_queued_data() const override { return !incoming_.empty(); }
  void send_ping() override {
    connection_.add_ping();
    send();
  }
  void on_dead() override { end("the router did not answer a ping in time"); }

  bool wants_input() const {
    return watch_ && incoming_.empty() && !connection_.output_over_limit();
  }

  void parse(std::span<char> input) {
    using Kind = ParsedFrame::Kind;
    ParsedFrame frame;
    while ((frame = connection_.next(input)).kind == Kind::message) {
      incoming_.push_back(Frame::copy_of(frame.payload));
    }
    if (frame.kind == Kind::incomplete) {
      if (connection_.writer().urgent_size() > 0) write_outgoing();
      return deliver();
    }
    close(frame.code);
    end((frame.kind == Kind::fault ? "the router broke the framing: " : "") +
        connection_.cause_of(frame));
  }

  void deliver() {
    // While closing, keep reading and discard. Closing a socket with unread bytes resets it, and
    // the router may then lose what we sent.
    drop_front(incoming_, closing_ ? incoming_.size() : pipe_.offer(incoming_));
    if (end_cause_ && incoming_.empty()) {
      pipe_.end(nullptr, *end_cause_);
      loop_.stop();
    } else if (wants_input() && connection_.stream().has_buffered_eof()) {
      watch_->post_ready(read_waits_for_);
    } else if (wants_input()) {
      watch_->async_wait(read_waits_for_);
    }
  }

  // Takes more from the pipe only when all else is written, so that a router which does not read
  // blocks the client's sends.
  void send() {
    if (!watch_ || !write_outgoing()) return;
    const bool open = pipe_.take(outgoing_);
    if (write_outgoing() && !open) close(CloseCode::normal);
  }

  // Returns false if output is left for when the socket is writable.
  bool write_outgoing() {
    const auto [count, io] =
        connection_.writer().write(connection_.stream(), outgoing_, loop_.write_buffer());
    drop_front(outgoing_, io.ended() ? outgoing_.size() : count);
    // Reading goes on after a failure, because the router's last messages give the reason.
    if (io.ended()) pipe_.fail_sends();
    if (io.blocked()) watch_->async_wait(io.waits_for);
    return !io.blocked();
  }

  void close(CloseCode code) {
    watch_.reset();
    keep_alive_.stop();
    connection_.add_close(code, {});
    linger_ = connection_.linger(loop_, Linger::Until::peer_closes, [this] {
      if (!end_cause_) loop_.stop();
    });
  }

  // The pipe ends once it has taken the messages that were received.
  void end(std::string cause) {
    watch_.reset();
    keep_alive_.stop();
    end_cause_ = std::move(cause);
    pipe_.fail_sends();
    deliver();
  }

  static void drop_front(std::vector<FrameRef>& frames, std::size_t count) {
    frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(count));
  }

  EventLoop& loop_;
  FramePipe& pipe_;
  FramedConnection connection_;
  KeepAlive keep_alive_;
  std::optional<SocketWatch> watch_;  // until close() or end()
  std::unique_ptr<Linger> linger_;
  Timer close_deadline_{loop_.timers(), [this] { loop_.stop(); }};
  std::vector<FrameRef> incoming_;  // what the pipe has had no room for
  std::vector<FrameRef> outgoing_;
  std::optional<std::string> end_cause_;
  Readiness read_waits_for_ = Readiness::readable;
  bool closing_ = false;
};

class SocketChannel final : public ClientChannel {
 public:
  SocketChannel(const std::shared_ptr<FramePipe>& pipe, BlockingStream socket,
                const NegotiatedOptions& negotiated, Duration ping_after)
      : ClientChannel(pipe, negotiated.serializer, negotiated.max_outgoing),
        thread_([this, pipe, negotiated, ping_after, socket = std::move(socket)]() mutable {
          SocketClient client(loop_, *pipe, {std::move(socket.stream()), negotiated, {}},
                              socket.received(), ping_after);
          loop_.run();
        }) {}

  ~SocketChannel() override {
    close();
    thread_.join();
  }

 private:
  EventLoop loop_;
  std::thread thread_;
};

// Connects and performs every handshake. What follows them stays in `socket.received()`.
Expected<NegotiatedOptions> open_socket(BlockingStream& socket, const Url& url,
                                        Serializer serializer, const TlsContext* tls) {
  if (is_secure(url.scheme) && tls == nullptr) return Failure{"nothing says whom to trust"};
  if (auto failure = socket.connect(url)) return std::move(*failure);
  if (is_secure(url.scheme)) {
    if (const IoResult io = socket.start_tls(*tls, url.host); io.ended()) {
      return Failure{"the TLS handshake failed: " +
                     (io.tls_failure != nullptr ? io.tls_failure : io.cause("router"))};
    }
  }
  const bool websocket = is_websocket(url.scheme);
  const std::string key = websocket ? to_base64(crypto::random_bytes(16)) : "";
  socket.send(websocket ? websocket_request(url, serializer, key) : raw_socket_request(serializer));
  std::optional<HandshakeResult> result;
  while (!result) {
    if (const IoResult io = socket.receive(); io.ended()) {
      return Failure{(websocket ? "the WebSocket handshake failed: "
                                : "no answer to the raw socket handshake: ") +
                     io.cause("router")};
    }
    result = websocket ? handle_websocket_reply(socket.received(), serializer, key)
                       : handle_raw_socket_reply(socket.received(), serializer);
  }
  if (!result->negotiated) return Failure{result->cause};
  socket.received().erase(0, result->request_size);
  return *result->negotiated;
}

}  // namespace

Expected<std::unique_ptr<ClientChannel>> dial(const Url& url, Serializer serializer,
                                              Instant deadline, const TlsContext* tls,
                                              Duration ping_after) {
  BlockingStream socket(deadline);
  const auto negotiated = open_socket(socket, url, serializer, tls);
  if (!negotiated) {
    return Failure{"cannot connect to " + to_string(url) + ": " + negotiated.error().message};
  }
  return std::unique_ptr<ClientChannel>(std::make_unique<SocketChannel>(
      std::make_shared<FramePipe>(), std::move(socket), *negotiated, ping_after));
}

}  // namespace spillway::transports
