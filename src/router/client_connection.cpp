#include "router/client_connection.hpp"

#include "base/log.hpp"
#include "router/client_session.hpp"
#include "router/close_message.hpp"

namespace spillway::router {

using policy::CloseRequest;

namespace {

// Replaces the failure with a message to answer, if only one of its values was at fault.
[[gnu::cold, gnu::noinline]] bool salvage(wamp::Decoder& decoder, Serializer serializer,
                                          std::string_view bytes, Expected<wamp::Message>& result) {
  auto substitute = decoder.salvage(serializer, bytes, result.error().message);
  if (substitute) result = std::move(*substitute);
  return substitute.has_value();
}

}  // namespace

ClientConnection::ClientConnection(ConnectionDispatcher& dispatcher, Worker& worker,
                                   ConnectionTracker::Guard guard,
                                   std::unique_ptr<transports::Transport> transport)
    : guard_(std::move(guard)),
      dispatcher_(dispatcher),
      worker_(worker),
      transport_(std::move(transport)),
      serializer_(transport_->info().serializer),
      gets_utf8_(serializer_ == Serializer::json && transport_->info().transport == "websocket") {
  transport_->set_input_budget(worker.input_budget());
  transport_->start(*this);
}

void ClientConnection::open_session(const Destination& destination,
                                    const std::optional<SlowClientPolicy>& host_policy) {
  thread_checker_.check();
  if (!destination) {
    const realm::WampError& refusal = destination.error();
    worker_.refusal_log().warn(
        fmt::format("refused {}: {}", transport_->info().address, refusal.message));
    return close({CloseRequest::Kind::abort, std::string(refusal.uri), refusal.message}, 0);
  }
  state_ = State::open;
  session_ = &worker_.adopt(std::make_unique<ClientSession>(**destination, worker_, guard_, *this));
  session_->open(host_policy);
}

void ClientConnection::on_handoff_drained() {
  paused_for_handoff_ = false;
  update_pause();
}

void ClientConnection::force_close() {
  if (state_ == State::draining) session_->cut_drain_short();
}

void ClientConnection::close_if_idle() {
  if (state_ != State::idle) return;
  close(rejoin_->unsent_goodbye.value_or(CloseRequest{CloseRequest::Kind::none}), rejoin_->dropped);
}

void ClientConnection::pause_for_realm(bool paused) {
  paused_for_realm_ = paused;
  update_pause();
}

void ClientConnection::set_rate_limit(const policy::RateLimit& limit) {
  if (transport_->take_rate_limit(limit)) return;
  if (!limit.is_set()) {
    throttle_.reset();
  } else {
    if (!throttle_) {
      throttle_ = std::make_unique<Throttle>(worker_.loop().timers(), [this] { update_pause(); });
    }
    throttle_->limiter.set_limit(limit);
  }
  transport_->use_small_reads(limit.is_set());
  update_pause();
}

void ClientConnection::on_draining() {
  state_ = State::draining;
  update_pause();
}

void ClientConnection::on_session_ended(const CloseRequest& close_request, std::uint64_t dropped) {
  session_ = nullptr;
  paused_for_realm_ = false;
  if (state_ != State::leaving || !close_request.by_client || guard_->is_closed()) {
    return close(close_request, dropped);
  }
  state_ = State::idle;
  rejoin_->unsent_goodbye = close_request;
  rejoin_->dropped = dropped;
  rejoin_->deadline.start(dispatcher_.hello_timeout());
  send_goodbye();
  // Not at once, because the realm may be the caller. The worker runs its tasks before it destroys
  // connections.
  worker_.hand_off(worker_, [this] { read_after_goodbye(); });
}

bool ClientConnection::may_read() {
  if (reads_as_new_ == 0 || state_ != State::open) return true;
  has_waited_to_read_ = !has_waited_to_read_ && !worker_.admit_new(*this);
  if (has_waited_to_read_) {
    update_pause();
  } else {
    --reads_as_new_;
  }
  return !has_waited_to_read_;
}

void ClientConnection::on_message(std::string_view bytes) {
  thread_checker_.check();
  if (state_ == State::open) [[likely]]
    return receive(bytes);
  if (state_ != State::leaving && state_ != State::idle) return;
  rejoin_->unread.emplace_back(bytes);
  read_after_goodbye();
}

void ClientConnection::receive(std::string_view bytes) {
  auto message = worker_.decoder().decode(serializer_, bytes, gets_utf8_);
  if (!message && !salvage(worker_.decoder(), serializer_, bytes, message)) [[unlikely]] {
    return on_fault(message.error().message);
  }
  if (!std::holds_alternative<wamp::Publish>(*message) && !inspect(*message, bytes.size())) return;
  if (throttle_) [[unlikely]]
    charge_rate(bytes.size());
  ClientSession& session = *session_;  // which the message may end
  if (session.receive(*message, bytes.size()) && transport_->has_more_input()) [[unlikely]] {
    worker_.await_slice(*this);
    update_pause();
  }

  if (worker_.handoff_over_limit() && session.realm_is_spread() && !paused_for_handoff_) {
    paused_for_handoff_ = true;
    worker_.wait_for_handoff_drain(*this);
    update_pause();
  }
}

bool ClientConnection::inspect(const wamp::Message& message, std::size_t size) {
  if (std::holds_alternative<wamp::Goodbye>(message)) begin_leaving();
  const std::size_t limit = worker_.limits().max_login_message;
  if (size <= limit || !(std::holds_alternative<wamp::Hello>(message) ||
                         std::holds_alternative<wamp::Authenticate>(message))) {
    return true;
  }
  on_fault(fmt::format("{} may have {} bytes (max_login_message)",
                       wamp::name_of(wamp::type_of(message)), limit));
  return false;
}

[[gnu::noinline]] void ClientConnection::charge_rate(std::size_t size) {
  const Instant now = worker_.loop().timers().now();
  const Instant allowed = throttle_->limiter.charge(size, now);
  if (allowed <= now) return;
  throttle_->pause.start_at(allowed);
  update_pause();
  on_rate_limited(allowed - now);
}

void ClientConnection::on_rate_limited(Duration delay) {
  if (session_ != nullptr) session_->on_rate_limited(delay);
}

void ClientConnection::run_slice() {
  update_pause();
  transport_->deliver_kept_input();
}

void ClientConnection::on_writable() {
  if (session_ != nullptr) return session_->on_writable();
  if (state_ != State::idle) return;
  send_goodbye();
  read_after_goodbye();
}

void ClientConnection::on_fault(std::string_view cause) {
  if (state_ == State::open || state_ == State::leaving) {
    state_ = State::aborting;
    session_->on_protocol_violation(cause);
  } else if (state_ == State::idle) {
    close({CloseRequest::Kind::abort, std::string(realm::error::kProtocolViolation),
           std::string(cause)},
          rejoin_->dropped);
  } else {
    force_close();
  }
}

void ClientConnection::on_closed(std::string_view cause) {
  state_ = State::closing;
  if (session_ != nullptr) std::exchange(session_, nullptr)->end(cause, /*may_park=*/true);
  worker_.retire(*this);
}

void ClientConnection::on_checkpoint(std::string_view bytes) {
  if (session_ != nullptr) session_->on_checkpoint(bytes);
}

bool ClientConnection::has_backlog() const {
  return session_ != nullptr && session_->has_backlog();
}

void ClientConnection::update_pause() {
  thread_checker_.check();
  if (state_ == State::closing) return;
  // Its messages are ignored now, and only a read shows that the client has gone.
  if (state_ == State::draining) return transport_->pause_reading(false);
  const bool has_unread = rejoin_ && !rejoin_->unread.empty();
  const bool is_throttled = throttle_ && throttle_->pause.running();
  const bool awaits_slice = is_linked();
  transport_->pause_reading(paused_for_realm_ || paused_for_handoff_ || has_unread ||
                            is_throttled || awaits_slice);
}

void ClientConnection::close(const CloseRequest& close_request, std::uint64_t dropped) {
  thread_checker_.check();
  state_ = State::closing;
  close_with(*transport_, close_request, dropped);
}

void ClientConnection::begin_leaving() {
  // An in-process client cannot rejoin. The embedding program opens a new connection instead.
  if (transport_->info().transport == "inprocess") return;
  state_ = State::leaving;
  if (rejoin_) return;
  rejoin_ = std::make_unique<Rejoin>(worker_.loop().timers(), [this] { close_if_idle(); });
}

void ClientConnection::send_goodbye() {
  auto& goodbye = rejoin_->unsent_goodbye;
  if (goodbye && try_write(*transport_, *goodbye, rejoin_->dropped)) goodbye.reset();
}

// Skips queued messages up to a HELLO, because they were meant for the session that has ended.
void ClientConnection::read_after_goodbye() {
  for (auto& unread = rejoin_->unread; !unread.empty() && !rejoin_->unsent_goodbye;
       unread.pop_front()) {
    if (state_ != State::idle && state_ != State::open) break;
    if (state_ == State::idle) open_session_if_hello(unread.front());
    if (state_ == State::open) receive(unread.front());
  }
  update_pause();
}

void ClientConnection::open_session_if_hello(std::string_view bytes) {
  auto message = worker_.decoder().decode(serializer_, bytes);
  if (!message) {
    if (!salvage(worker_.decoder(), serializer_, bytes, message)) on_fault(message.error().message);
    return;
  }
  const auto* hello = std::get_if<wamp::Hello>(&*message);
  if (hello == nullptr) return;
  if (guard_->is_closed()) return close_if_idle();
  rejoin_->deadline.cancel();
  const Destination destination = dispatcher_.find_realm(hello->realm);
  if (destination) ++(*destination)->session_count(worker_);
  open_session(destination);
}

}  // namespace spillway::router
