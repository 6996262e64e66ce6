#include "bridge/http_transport.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "bridge/translator.hpp"
#include "realm/wamp_error.hpp"
#include "transports/io/input_account.hpp"
#include "transports/io/linger.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::bridge {
namespace {

using transports::CloseReason;
using transports::EventLoop;
using transports::HttpSocket;
using transports::InputAccount;
using transports::InputBudget;
using transports::IoResult;
using transports::Readiness;
using transports::SocketWatch;
using State = Translator::State;

constexpr std::string_view kTransportName = "http";
constexpr std::size_t kHeadReadSize = std::size_t{16} << 10;

Refusal refusal_in(const FrameRef& last_message, std::string_view text) {
  wamp::Decoder decoder;
  const auto message = decoder.decode(Serializer::json, last_message ? last_message->bytes() : "");
  if (const auto* abort = message ? std::get_if<wamp::Abort>(&*message) : nullptr) {
    return refusal_for_close(true, abort->reason, wamp::text_at(abort->details, "message"));
  }
  if (const auto* goodbye = message ? std::get_if<wamp::Goodbye>(&*message) : nullptr) {
    return refusal_for_close(false, goodbye->reason, wamp::text_at(goodbye->details, "message"));
  }
  return refusal_for_close(false, text.empty() ? realm::reason::kSystemShutdown : text, {});
}

class HttpTransport final : public transports::Transport,
                            private SocketWatch::Observer,
                            private InputAccount::Owner {
 public:
  HttpTransport(EventLoop& loop, SharedState& shared, HttpSocket socket)
      : loop_(loop),
        shared_(shared),
        write_timeout_(shared.limits.ping_timeout),
        socket_(std::move(socket)),
        translator_(shared, socket_, now()),
        info_{.transport = kTransportName,
              .address = translator_.address(),
              .serializer = Serializer::json,
              .credentials = socket_.stream.credentials(),
              .signed_request = translator_.signed_request()},
        timer_(loop.timers(), [this] { on_timer(); }) {
    watch_.emplace(loop, socket_.stream.descriptor(), static_cast<SocketWatch::Observer&>(*this));
  }
  HttpTransport(const HttpTransport&) = delete;
  HttpTransport& operator=(const HttpTransport&) = delete;
  ~HttpTransport() override { *self_ = nullptr; }

  const policy::PeerInfo& info() const override { return info_; }

  void start(Handler& handler) override {
    handler_ = &handler;
    wake();
  }

  void pause_reading(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) wake();
  }

  bool has_more_input() const override { return translator_.has_work(); }

  void deliver_kept_input() override {
    while (is_open() && !paused_ && !is_blocked_) {
      const std::optional<std::string> message = translator_.next_message(now());
      if (!message) break;
      handler_->on_message(*message);
    }
    if (const Duration delay = translator_.take_rate_delay(); delay > Duration{}) {
      handler_->on_rate_limited(delay);
    }
    settle();
  }

  void set_input_budget(InputBudget& budget) override { budget_ = &budget; }

  bool take_rate_limit(const policy::RateLimit& limit) override {
    translator_.set_rate_limit(limit);
    return true;
  }

  // A session has one request at a time, which bounds what it is sent.
  std::size_t write(std::span<const FrameRef> frames) override {
    if (!is_open()) return frames.size();
    for (const FrameRef& frame : frames) translator_.on_message(frame->flattened()->bytes(), now());
    settle();
    return frames.size();
  }

  void close(FrameRef last_message, CloseReason reason, std::string_view text) override {
    if (!is_open()) return;
    // To close between requests would race with the next one, which can log in anew instead.
    const bool is_stopping = reason == CloseReason::going_away || reason == CloseReason::restart;
    const bool is_between = translator_.state() == State::head && send_output();
    if (is_between && !is_stopping) return hand_back();
    translator_.close(refusal_in(last_message, text));
    send_output();
    linger();
  }

 private:
  Instant now() const { return loop_.timers().now(); }
  bool is_open() const { return watch_.has_value(); }

  // Goes on in a later turn, since the handler may not be called from inside a method.
  void wake() {
    if (std::exchange(is_woken_, true)) return;
    loop_.post([self = self_] {
      if (*self == nullptr) return;
      (*self)->is_woken_ = false;
      (*self)->advance();
    });
  }

  void advance() {
    if (handler_ == nullptr || linger_) return;
    if (!is_open())
      return std::exchange(handler_, nullptr)->on_closed("the HTTP session has ended");
    handler_->on_input();
    deliver_kept_input();
  }

  void on_ready(Readiness readiness) override {
    if (readiness == read_waits_for_ && wants_input()) read();
    advance();
  }

  void on_watch_error(std::string_view /*cause*/) override { drop(); }

  // While a request is in progress, a little is read all the same, to see a client leave.
  bool wants_input() const {
    return !has_input_ended_ &&
           (translator_.needs_input() || socket_.input.size() < InputBudget::kAllowance);
  }

  void read() {
    std::size_t size = InputBudget::kAllowance;
    if (translator_.needs_input()) {
      size = translator_.state() == State::body ? EventLoop::kBufferSize : kHeadReadSize;
      size = std::min(size, transports::room_to_read(account_.get(), budget_, [this] {
                        return translator_.request_size();
                      }));
    }
    awaits_room_ = size == 0;
    if (awaits_room_ || !is_open()) return;
    if (socket_.stream.has_tls()) size = std::max(size, transports::ByteStream::kMinReadBuffer);
    const std::span<char> buffer = loop_.read_buffer().first(size);
    const IoResult io = socket_.stream.read(buffer);
    if (io.ended()) {
      has_input_ended_ = true;
      if (io.error != 0) drop();
      return;
    }
    read_waits_for_ = io.waits_for;
    if (account_) account_->on_read(io.bytes, translator_.state() == State::head);
    if (io.done()) translator_.add_input({buffer.data(), io.bytes});
  }

  // Acts on the translator's state, and waits for whatever can change it.
  void settle() {
    if (!is_open()) return;
    const bool is_sent = send_output();
    if (!is_open()) return;
    if (is_sent && translator_.state() == State::closing) return linger();
    if (is_sent && translator_.state() == State::hand_back) return hand_back();
    // A publication is still made for a client that has left, but nobody waits for a call.
    if (is_sent && has_input_ended_ && (translator_.needs_input() || translator_.awaits_call())) {
      return drop();
    }
    if (const auto signature = translator_.take_signature()) ask_cluster(*signature);
    update_account();
    if (is_sent && !paused_ && translator_.has_work()) wake();
    if (wants_input() && !awaits_room_) {
      socket_.stream.has_buffered_eof() ? watch_->post_ready(read_waits_for_)
                                        : watch_->async_wait(read_waits_for_);
    }
    // Most deadlines are later than the last, and the timer is moved only when it fires.
    if (!timer_.running() || deadline() < timer_deadline_) {
      timer_.start_at(timer_deadline_ = deadline());
    }
  }

  void ask_cluster(const VerifiedSignature& signature) {
    shared_.admit_in_cluster(signature, [&loop = loop_, self = self_](Expected<bool> is_new) {
      loop.post([self, is_new = std::move(is_new)] {
        if (*self == nullptr || !(*self)->is_open()) return;
        (*self)->translator_.on_cluster_verdict(is_new);
        (*self)->advance();
      });
    });
  }

  // Returns false if some of it is left.
  bool send_output() {
    if (const std::string output = translator_.take_output(); !output.empty()) {
      writer_.add_urgent({}, output);
    }
    const IoResult io = writer_.flush(socket_.stream);
    if (io.blocked()) {
      if (!is_blocked_ || io.bytes > 0) write_deadline_ = now() + write_timeout_;
      watch_->async_wait(io.waits_for);
    } else if (is_blocked_) {
      translator_.postpone(now());
    }
    is_blocked_ = io.blocked();
    if (io.ended()) drop();
    return io.done();
  }

  Instant deadline() const { return is_blocked_ ? write_deadline_ : translator_.deadline(); }

  void on_timer() {
    if (now() >= deadline()) {
      if (is_blocked_) return drop();
      const bool is_held_up = translator_.state() <= State::body && (paused_ || awaits_room_);
      is_held_up ? translator_.postpone(now()) : translator_.on_deadline(now());
    }
    settle();
  }

  void update_account() {
    transports::account_for(translator_.held_bytes(), account_, budget_, loop_, *this);
    if (!account_) awaits_room_ = false;
  }

  bool is_input_held_up() const override {
    return !translator_.needs_input() || socket_.stream.has_unread();
  }

  void on_input_room() override {
    awaits_room_ = false;
    wake();
  }

  void on_input_evicted(const std::string& cause) override {
    translator_.close({Status::unavailable, std::string(realm::error::kLimitExceeded), cause});
    wake();
  }

  void stop_watching() {
    watch_.reset();
    timer_.cancel();
    account_.reset();
  }

  void hand_back() {
    stop_watching();
    const auto to_listener = std::move(socket_.hand_back);
    to_listener(std::move(socket_));
    wake();
  }

  void linger() {
    if (!is_open()) return;
    stop_watching();
    linger_ =
        std::make_unique<transports::Linger>(loop_, std::move(socket_.stream), std::move(writer_),
                                             transports::Linger::Until::peer_closes, [this] {
                                               linger_.reset();
                                               drop();
                                             });
  }

  void drop() {
    stop_watching();
    socket_.stream = {};
    socket_.slot = {};
    wake();
  }

  EventLoop& loop_;
  SharedState& shared_;
  const Duration write_timeout_;
  HttpSocket socket_;
  Translator translator_;
  const policy::PeerInfo info_;
  Handler* handler_ = nullptr;  // null again once it knows of the close
  transports::FrameWriter writer_{transports::Framing::raw_socket};  // for unframed bytes only
  std::optional<SocketWatch> watch_;                                 // until closing
  Timer timer_;
  Instant timer_deadline_;
  Instant write_deadline_;  // while `is_blocked_`
  InputBudget* budget_ = nullptr;
  std::unique_ptr<InputAccount> account_;
  std::unique_ptr<transports::Linger> linger_;
  // Set to null on destruction, so that a task that is already posted does nothing.
  std::shared_ptr<HttpTransport*> self_ = std::make_shared<HttpTransport*>(this);
  Readiness read_waits_for_ = Readiness::readable;
  bool paused_ = false;
  bool is_woken_ = false;
  bool is_blocked_ = false;
  bool awaits_room_ = false;
  bool has_input_ended_ = false;
};

}  // namespace

std::unique_ptr<transports::PendingConnection> make_pending_connection(SharedState& shared,
                                                                       HttpSocket socket) {
  const auto held = std::make_shared<HttpSocket>(std::move(socket));
  const auto attach = [&shared, held](EventLoop& loop) {
    return std::make_unique<HttpTransport>(loop, shared, std::move(*held));
  };
  return std::make_unique<transports::PendingConnection>(
      transports::PendingConnection{.info = {.transport = kTransportName,
                                             .address = held->address,
                                             .serializer = Serializer::json},
                                    .attach = attach,
                                    .realm = held->realm});
}

}  // namespace spillway::bridge
