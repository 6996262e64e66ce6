#include "transports/socket_transport.hpp"

#include <optional>
#include <utility>

#include "base/log.hpp"
#include "transports/io/input_account.hpp"
#include "transports/rawsocket/ack_watcher.hpp"

namespace spillway::transports {
namespace {

using Kind = ParsedFrame::Kind;

constexpr std::size_t kSmallRead = std::size_t{16} << 10;

CloseCode code_for(CloseReason reason) {
  switch (reason) {
    case CloseReason::going_away:
      return CloseCode::going_away;
    case CloseReason::protocol_error:
      return CloseCode::protocol_error;
    case CloseReason::policy_violation:
      return CloseCode::policy_violation;
    case CloseReason::restart:
      return CloseCode::restart;
    case CloseReason::try_again_later:
      return CloseCode::try_again_later;
    case CloseReason::normal:
      break;
  }
  return CloseCode::normal;
}

class SocketTransport final : public Transport,
                              private SocketWatch::Observer,
                              private KeepAlive::Observer,
                              private InputAccount::Owner {
 public:
  SocketTransport(EventLoop& loop, AcceptedSocket accepted)
      : loop_(loop),
        slot_(std::move(accepted.slot)),
        connection_(std::move(accepted.connection)),
        info_(std::move(accepted.info)),
        keep_alive_(loop.timers(), accepted.pings, *this),
        kept_(std::make_unique<KeptInput>(
            KeptInput{std::move(accepted.first_message), std::move(accepted.unparsed)})),
        answers_pings_(accepted.answers_pings) {
    watch_.emplace(loop, connection_.stream().descriptor(),
                   static_cast<SocketWatch::Observer&>(*this));
  }

  const policy::PeerInfo& info() const override { return info_; }

  void start(Handler& handler) override {
    if (std::exchange(handler_, &handler) != nullptr || state_ != State::open) return;
    watch_->post_ready(Readiness::readable);
    if (notify_when_writable_ || connection_.has_pending_output())
      watch_->async_wait(write_waits_for_);
    if (!paused_) keep_alive_.start();
  }

  void pause_reading(bool paused) override {
    if (std::exchange(paused_, paused) == paused) return;
    if (state_ != State::open || handler_ == nullptr) return;
    if (paused) {
      keep_alive_.stop();
    } else {
      keep_alive_.start();
      await_input();
    }
  }

  bool has_more_input() const override {
    return (unparsed_ != nullptr && !unparsed_->empty()) || connection_.has_batch_rest();
  }

  void deliver_kept_input() override {
    if (kept_ == nullptr || paused_ || state_ != State::open) return;
    std::unique_ptr<KeptInput> kept = std::move(kept_);
    std::span<char> input = std::span(kept->bytes).subspan(kept->parsed);
    if (const auto first = std::exchange(kept->first_message, std::nullopt)) {
      handler_->on_message(*first);
    }
    deliver(input);
    if (suspend(input)) {
      kept->parsed = kept->bytes.size() - input.size();
      kept_ = std::move(kept);
    }
    update_account();
  }

  void set_input_budget(InputBudget& budget) override { budget_ = &budget; }
  void use_small_reads(bool small) override { uses_small_reads_ = small; }

  std::size_t write(std::span<const FrameRef> frames) override {
    if (state_ == State::closing || output_failed_) return 0;
    const auto [count, io] = connection_.write(frames, loop_);
    if (count > 0) sent_only_ping_ = false;
    if (acks_) [[unlikely]] {
      for (const FrameRef& frame : frames.first(count)) acks_->count_written(frame->size());
    }
    if (count < frames.size()) notify_when_writable_ = true;
    if (io.blocked()) keep_alive_.on_activity();
    handle_write_result(io);
    return count;
  }

  void close(FrameRef last_message, CloseReason reason, std::string_view text) override {
    if (state_ == State::closing) return;
    if (last_message != nullptr) connection_.writer().add_urgent_message(last_message->bytes());
    if (state_ == State::faulted) {
      connection_.add_close(fault_code_, cause_);
    } else {
      connection_.add_close(code_for(reason), text);
      cause_ = "the router closed the connection";
    }
    linger(Linger::Until::peer_closes);
  }

  void send_checkpoint(std::string_view bytes) override {
    if (state_ != State::open || output_failed_) return;
    if (!answers_pings_) return watch_acks().add(bytes);
    connection_.report_pongs();
    connection_.add_ping(bytes);
    flush();
  }

 private:
  enum class State : std::uint8_t { open, faulted, closing };

  // Input that the handshake had read, or that a pause has interrupted.
  struct KeptInput {
    std::optional<std::string> first_message;
    std::string bytes;
    std::size_t parsed = 0;
  };

  void on_ready(Readiness readiness) override {
    if (handler_ == nullptr) return;
    if (readiness == write_waits_for_) resume_writing();
    if (readiness != read_waits_for_ || state_ != State::open) return;
    if (kept_ != nullptr) {
      handler_->on_input();
      deliver_kept_input();
    } else if (wants_input() && handler_->may_read()) {
      read();
    }
  }

  AckWatcher& watch_acks() {
    const auto unacknowledged = [this] {
      const bool is_unknown = output_failed_ || connection_.has_pending_output();
      return is_unknown ? SIZE_MAX : connection_.stream().unacknowledged();
    };
    if (!acks_) {
      acks_ = std::make_unique<AckWatcher>(loop_.timers(), unacknowledged,
                                           std::bind_front(&Handler::on_checkpoint, handler_));
    }
    return *acks_;
  }

  void on_watch_error(std::string_view cause) override { close_now(cause); }

  bool wants_input() const {
    return state_ == State::open && !paused_ && !connection_.output_over_limit();
  }

  void await_input() {
    if (!wants_input()) return;
    if (kept_ != nullptr || connection_.stream().has_buffered_eof()) {
      watch_->post_ready(read_waits_for_);
    } else {
      watch_->async_wait(read_waits_for_);
    }
  }

  // One read a turn, so that no client can starve the others.
  void read() {
    const std::size_t size = read_size();
    if (size == 0) return;
    const std::span<char> buffer = loop_.read_buffer().first(size);
    const IoResult io = connection_.stream().read(buffer);
    if (io.ended()) {
      close_now(output_failed_ ? cause_ : io.cause());
      return;
    }
    read_waits_for_ = io.waits_for;
    if (io.done()) keep_alive_.on_activity();
    std::span<char> input = buffer.first(io.bytes);
    handler_->on_input();
    const bool had_message = deliver(input);
    if (suspend(input)) {
      kept_ = std::make_unique<KeptInput>(KeptInput{.bytes = {input.data(), input.size()}});
    }
    update_account();
    if (account_) account_->on_read(io.bytes, had_message);
  }

  // Zero if the budget has no room.
  std::size_t read_size() {
    const std::size_t size = std::min(
        uses_small_reads_ ? kSmallRead : EventLoop::kBufferSize,
        room_to_read(account_.get(), budget_, [this] { return connection_.unfinished_size(); }));
    const bool is_tls_read = size > 0 && connection_.stream().has_tls();
    return is_tls_read ? std::max(size, ByteStream::kMinReadBuffer) : size;
  }

  // Returns true if a pause, or the end of its turn, has left messages to deliver.
  bool suspend(std::span<char> input) {
    const bool has_yielded = std::exchange(has_yielded_, false);
    if (state_ != State::open || !(paused_ || has_yielded)) return false;
    if (!paused_) watch_->post_ready(read_waits_for_);
    connection_.suspend_input();
    if (connection_.writer().urgent_size() > 0) flush();
    return !input.empty() || connection_.has_batch_rest();
  }

  void update_account() {
    if (state_ != State::open) {
      connection_.discard_input();
      kept_.reset();
    }
    const std::size_t held = connection_.buffered_input() + (kept_ ? kept_->bytes.size() : 0);
    account_for(held, account_, budget_, loop_, *this);
    // No claim has made room for what a batch inflates to.
    if (account_ && connection_.inflated_size() > 0 && budget_->is_exhausted()) {
      account_->evict("there is no room for this one");
    }
  }

  bool is_input_held_up() const override {
    return paused_ || (wants_input() && connection_.stream().has_unread());
  }

  void on_input_room() override { await_input(); }

  void on_input_evicted(const std::string& cause) override {
    fault(CloseCode::try_again_later, cause);
    update_account();
  }

  void fault(CloseCode code, const std::string& cause) {
    state_ = State::faulted;
    fault_code_ = code;
    cause_ = cause;
    keep_alive_.stop();
    handler_->on_fault(cause_);
  }

  // Leaves in `input` what a pause has interrupted. Returns whether there was any message.
  bool deliver(std::span<char>& input) {
    unparsed_ = &input;
    bool had_message = false;
    while (state_ == State::open && !paused_) {
      const ParsedFrame frame = connection_.next(input);
      if (frame.kind == Kind::message) {
        had_message = true;
        handler_->on_message(frame.payload);
        // One read can inflate to a thousand times its size.
        if (connection_.has_inflated_a_read()) [[unlikely]] {
          has_yielded_ = true;
          break;
        }
      } else if (frame.kind == Kind::incomplete) {
        if (connection_.writer().urgent_size() > 0) flush();
        await_input();
        break;
      } else if (frame.kind == Kind::pong) {
        handler_->on_checkpoint(frame.payload);
      } else if (frame.kind == Kind::close) {
        cause_ = connection_.cause_of(frame);
        connection_.add_close(frame.code, {});
        linger(Linger::Until::sent);
      } else {
        fault(frame.code, connection_.cause_of(frame));
      }
    }
    unparsed_ = nullptr;
    return had_message;
  }

  bool flush() {
    const IoResult io = connection_.writer().flush(connection_.stream());
    handle_write_result(io);
    return io.done();
  }

  // A write error is reported only when a read fails, so that the client's last messages still
  // arrive.
  void handle_write_result(const IoResult& write) {
    if (write.blocked()) {
      write_waits_for_ = write.waits_for;
      watch_->async_wait(write_waits_for_);
    } else if (write.ended() && !std::exchange(output_failed_, true) && state_ == State::open) {
      cause_ = write.cause();
    }
  }

  void resume_writing() {
    const bool has_room = flush() && !output_failed_;
    await_input();
    if (has_room && std::exchange(notify_when_writable_, false)) handler_->on_writable();
  }

  bool has_queued_data() const override {
    // Unread input may hold the pong, so it counts too.
    return handler_->has_backlog() || connection_.has_pending_output() || kernel_has_backlog() ||
           connection_.stream().has_unread();
  }

  // A Unix socket counts everything that the client has not read as unsent, including the ping
  // itself.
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

  // The client may only have stalled, so send the reason for it to read later.
  void on_dead() override {
    cause_ = "the client did not answer a ping";
    spdlog::info("closing the connection from {}: {}", info_.address, cause_);
    connection_.add_close(CloseCode::policy_violation, cause_);
    linger(Linger::Until::sent);
  }

  void stop_watching() {
    state_ = State::closing;
    keep_alive_.stop();
    acks_.reset();
    watch_.reset();
    if (unparsed_ == nullptr) update_account();
  }

  void linger(Linger::Until until) {
    stop_watching();
    linger_ = connection_.linger(loop_, until, [this] {
      linger_.reset();
      report_closed(cause_);
    });
  }

  void close_now(std::string_view cause) {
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
  FramedConnection connection_;
  policy::PeerInfo info_;
  KeepAlive keep_alive_;
  std::optional<SocketWatch> watch_;  // until closing
  std::unique_ptr<KeptInput> kept_;
  const std::span<char>* unparsed_ = nullptr;  // during deliver()
  InputBudget* budget_ = nullptr;
  std::unique_ptr<InputAccount> account_;  // while more than the allowance is held
  std::unique_ptr<Linger> linger_;
  std::unique_ptr<AckWatcher> acks_;  // from the first checkpoint, unless `answers_pings_`
  std::string cause_;                 // of the fault, the failed write or the close
  CloseCode fault_code_ = CloseCode::none;
  State state_ = State::open;
  Readiness read_waits_for_ = Readiness::readable;
  Readiness write_waits_for_ = Readiness::writable;
  bool answers_pings_;
  bool paused_ = false;
  bool has_yielded_ = false;  // from deliver() to suspend()
  bool uses_small_reads_ = false;
  bool notify_when_writable_ = false;
  bool output_failed_ = false;
  bool sent_only_ping_ = false;  // since the kernel's send queue was last empty
};

}  // namespace

std::unique_ptr<PendingConnection> make_pending_connection(AcceptedSocket accepted) {
  const auto socket = std::make_shared<AcceptedSocket>(std::move(accepted));
  const auto attach = [socket](EventLoop& loop) {
    return std::make_unique<SocketTransport>(loop, std::move(*socket));
  };
  return std::make_unique<PendingConnection>(
      PendingConnection{socket->info, socket->first_message, attach});
}

}  // namespace spillway::transports
