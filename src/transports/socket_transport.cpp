#include "transports/socket_transport.hpp"

#include <optional>
#include <utility>

#include "policy/log.hpp"

namespace spillway::transports {
namespace {

using Kind = Incoming::Kind;

CloseCode code_for(CloseReason reason) {
  switch (reason) {
    case CloseReason::going_away:
      return CloseCode::going_away;
    case CloseReason::protocol_error:
      return CloseCode::protocol_error;
    case CloseReason::policy_violation:
      return CloseCode::policy_violation;
    case CloseReason::normal:
      break;
  }
  return CloseCode::normal;
}

class SocketTransport final : public Transport,
                              private SocketWatch::Observer,
                              private Liveness::Peer {
 public:
  SocketTransport(EventLoop& loop, Newcomer newcomer)
      : loop_(loop),
        slot_(std::move(newcomer.slot)),
        connection_(std::move(newcomer.connection)),
        info_(std::move(newcomer.info)),
        liveness_(loop.timers(), newcomer.pings, *this),
        early_(std::make_unique<EarlyInput>(
            EarlyInput{std::move(newcomer.first_message), std::move(newcomer.unparsed)})) {
    watch_.emplace(loop, connection_.stream().descriptor(), static_cast<Observer&>(*this));
  }

  const policy::PeerInfo& info() const override { return info_; }

  void start(Handler& handler) override {
    handler_ = &handler;
    if (state_ != State::open) return;
    watch_->assume(Readiness::readable);
    if (owes_on_writable_ || connection_.owes()) watch_->await(write_waits_for_);
    if (!paused_) liveness_.start();
  }

  void pause_reading(bool paused) override {
    if (std::exchange(paused_, paused) == paused) return;
    if (state_ != State::open || handler_ == nullptr) return;
    if (paused) {
      liveness_.stop();
    } else {
      liveness_.start();
      await_input();
    }
  }

  std::size_t write(std::span<const FrameRef> frames) override {
    if (state_ == State::closing || output_failed_) return 0;
    const auto [count, io] =
        connection_.writer().write(connection_.stream(), frames, loop_.write_buffer());
    if (count > 0) sent_only_ping_ = false;
    if (count < frames.size()) owes_on_writable_ = true;
    if (io.blocked()) liveness_.reprieve();
    follow_up(io);
    return count;
  }

  void close(FrameRef farewell, CloseReason reason) override {
    if (state_ == State::closing) return;
    if (farewell != nullptr) connection_.writer().add_urgent_message(farewell->bytes());
    if (state_ == State::faulted) {
      connection_.add_close(fault_code_, cause_);
    } else {
      connection_.add_close(code_for(reason), {});
      cause_ = "the router closed the connection";
    }
    linger(Linger::Until::client_closes);
  }

 private:
  enum class State : std::uint8_t { open, faulted, closing };

  // What the listener had read.
  struct EarlyInput {
    std::string first_message;
    std::string unparsed;
  };

  void on_ready(Readiness readiness) override {
    if (handler_ == nullptr) return;
    if (readiness == write_waits_for_) resume_writing();
    if (readiness != read_waits_for_ || state_ != State::open) return;
    if (early_ != nullptr) {
      const std::unique_ptr<EarlyInput> early = std::move(early_);
      handler_->on_message(early->first_message);
      deliver(early->unparsed);
    } else if (wants_input()) {
      read();
    }
  }

  void on_unwatchable(std::string_view cause) override { abandon(cause); }

  bool wants_input() const {
    return state_ == State::open && !paused_ && !connection_.owes_too_much();
  }

  void await_input() {
    if (!wants_input()) return;
    if (connection_.stream().end_is_unread()) {
      watch_->assume(read_waits_for_);
    } else {
      watch_->await(read_waits_for_);
    }
  }

  // One read a turn, so that no client can starve the others.
  void read() {
    const std::span<char> buffer = loop_.read_buffer();
    const IoResult io = connection_.stream().read(buffer);
    if (io.ended()) {
      abandon(output_failed_ ? cause_ : io.cause());
      return;
    }
    read_waits_for_ = io.waits_for;
    if (io.done()) liveness_.reprieve();
    deliver(buffer.first(io.bytes));
  }

  void deliver(std::span<char> input) {
    while (state_ == State::open) {
      const Incoming frame = connection_.next(input);
      if (frame.kind == Kind::message) {
        handler_->on_message(frame.payload);
      } else if (frame.kind == Kind::incomplete) {
        if (connection_.writer().urgent_size() > 0) flush();
        await_input();
        return;
      } else if (frame.kind == Kind::close) {
        cause_ = connection_.cause_of(frame);
        connection_.add_close(frame.code, {});
        linger(Linger::Until::sent);
      } else {
        state_ = State::faulted;
        fault_code_ = frame.code;
        cause_ = connection_.cause_of(frame);
        liveness_.stop();
        handler_->on_fault(cause_);
      }
    }
  }

  bool flush() {
    const IoResult io = connection_.writer().flush(connection_.stream());
    follow_up(io);
    return io.done();
  }

  // A failed write is reported by the read that ends, so that what the client sent still arrives.
  void follow_up(const IoResult& write) {
    if (write.blocked()) {
      write_waits_for_ = write.waits_for;
      watch_->await(write_waits_for_);
    } else if (write.ended() && !std::exchange(output_failed_, true) && state_ == State::open) {
      cause_ = write.cause();
    }
  }

  void resume_writing() {
    const bool has_room = flush() && !output_failed_;
    await_input();
    if (has_room && std::exchange(owes_on_writable_, false)) handler_->on_writable();
  }

  bool is_behind() const override {
    // Unread input means that the router is behind, and the answer may be in it.
    return handler_->has_backlog() || connection_.owes() || kernel_has_backlog() ||
           connection_.stream().has_unread();
  }

  // A Unix socket counts as unsent whatever the client has not read, and so the ping itself.
  bool kernel_has_backlog() const {
    const ByteStream& stream = connection_.stream();
    if (sent_only_ping_ && stream.family() == ByteStream::Family::unix_socket) return false;
    return stream.has_unsent();
  }

  void send_ping() override {
    sent_only_ping_ = true;
    connection_.add_ping();
    flush();
  }

  // It may only have stalled, and then finds the reason behind what it has not read.
  void on_dead() override {
    cause_ = "the client did not answer a ping";
    spdlog::info("closing the connection from {}: {}", info_.address, cause_);
    connection_.add_close(CloseCode::policy_violation, cause_);
    linger(Linger::Until::sent);
  }

  void stop_watching() {
    state_ = State::closing;
    liveness_.stop();
    watch_.reset();
  }

  void linger(Linger::Until until) {
    stop_watching();
    linger_ = connection_.linger(loop_, until, [this] {
      linger_.reset();
      report_closed(cause_);
    });
  }

  void abandon(std::string_view cause) {
    stop_watching();
    connection_.stream() = {};
    report_closed(cause);
  }

  void report_closed(std::string_view cause) {
    slot_ = {};
    if (handler_ != nullptr) handler_->on_closed(cause);
  }

  EventLoop& loop_;
  Handler* handler_ = nullptr;
  ConnectionSlot slot_;
  Connection connection_;
  policy::PeerInfo info_;
  Liveness liveness_;
  std::optional<SocketWatch> watch_;  // until closing
  std::unique_ptr<EarlyInput> early_;
  std::unique_ptr<Linger> linger_;
  std::string cause_;  // of the fault, the failed write or the close
  CloseCode fault_code_ = CloseCode::none;
  State state_ = State::open;
  Readiness read_waits_for_ = Readiness::readable;
  Readiness write_waits_for_ = Readiness::writable;
  bool paused_ = false;
  bool owes_on_writable_ = false;
  bool output_failed_ = false;
  bool sent_only_ping_ = false;  // since the kernel last held nothing for the client
};

class SocketArrival final : public Arrival {
 public:
  explicit SocketArrival(Newcomer newcomer)
      : info_(newcomer.info), newcomer_(std::move(newcomer)) {}

  const policy::PeerInfo& info() const override { return info_; }
  std::string_view first_message() const override { return newcomer_.first_message; }
  std::unique_ptr<Transport> attach(EventLoop& loop) override {
    return std::make_unique<SocketTransport>(loop, std::move(newcomer_));
  }

 private:
  policy::PeerInfo info_;  // a copy that outlasts attach()
  Newcomer newcomer_;
};

}  // namespace

std::unique_ptr<Arrival> make_arrival(Newcomer newcomer) {
  return std::make_unique<SocketArrival>(std::move(newcomer));
}

}  // namespace spillway::transports
