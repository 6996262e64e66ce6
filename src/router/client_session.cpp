#include "router/client_session.hpp"

#include "policy/checkpoint.hpp"
#include "router/client_connection.hpp"

namespace spillway::router {

using policy::CloseRequest;
using realm::Realm;

namespace {

// A session at its rate limit is held back in many short pauses, and counts as limited between
// them.
constexpr std::chrono::seconds kRateLimitedFor{2};

}  // namespace

ClientSession::ClientSession(HostedRealm& hosted, Worker& worker, ConnectionTracker::Guard guard,
                             ClientConnection& connection)
    : guard_(std::move(guard)),
      hosted_(hosted),
      worker_(worker),
      info_(connection.transport().info()),
      connection_(&connection),
      has_checkpoints_(info_.transport == "websocket"),
      input_(timers().now()),
      outbox_(worker.outbox_context(), *this, connection.transport(), info_) {}

void ClientSession::open(const std::optional<SlowClientPolicy>& host_policy) {
  const auto open_in_realm = [this, host_policy] { id_ = hosted_.realm.open(*this, host_policy); };
  is_on_realm_thread() ? open_in_realm() : worker_.hand_off(hosted_.owner, open_in_realm);
}

void ClientSession::run_on_worker(Task task) {
  is_on_realm_thread() ? task() : hosted_.owner.hand_off(worker_, std::move(task));
}

template <class Method, class... Arguments>
void ClientSession::post_to_realm(Method method, Arguments... arguments) {
  worker_.hand_off(hosted_.owner,
                   [this, method, arguments...] { (hosted_.realm.*method)(id_, arguments...); });
}

void ClientSession::send(const FrameRef& frame) {
  is_on_realm_thread() ? deliver(frame) : hosted_.owner.hand_off(worker_, *this, frame);
}

void ClientSession::set_policy(const SlowClientPolicy& policy) {
  run_on_worker([this, policy] { outbox_.set_policy(policy); });
}

void ClientSession::set_rate_limit(const policy::RateLimit& limit) {
  run_on_worker([this, limit] {
    if (connection_ != nullptr) connection_->set_rate_limit(limit);
  });
}

void ClientSession::pause(bool paused) {
  paused_by_realm_ = paused;
  inbound_ ? inbound_->set_paused(paused) : update_pause();
}

void ClientSession::update_pause() {
  run_on_worker([this, paused = paused_by_realm_ || inbound_] {
    paused_until_ = paused ? Instant::max() : std::min(paused_until_, timers().now());
    if (connection_ != nullptr) connection_->pause_for_realm(paused);
  });
}

bool ClientSession::receive_handed_off(HandoffBatch::Inbound& inbound, bool is_slice_over) {
  if (!inbound_) {
    if (!is_slice_over && !paused_by_realm_) return pass_to_realm(inbound.message.get());
    inbound_ = std::make_unique<InboundQueue>(hosted_.owner, paused_by_realm_, [this] {
      inbound_.reset();
      update_pause();
    });
    update_pause();
  }
  inbound_->push(std::move(inbound));
  return true;
}

void ClientSession::end_in_realm(Task task) {
  worker_.hand_off(hosted_.owner, [this, task = std::move(task)] {
    inbound_ ? inbound_->end_with(task) : task();
  });
}

void ClientSession::report_backlog(std::function<void(const policy::BacklogReport&)> callback) {
  run_on_worker([this, callback = std::move(callback)] {
    outbox_.flush();
    worker_.hand_off(hosted_.owner, [callback, state = report()] { callback(state); });
  });
}

policy::BacklogReport ClientSession::report() {
  const Instant now = timers().now();
  policy::BacklogReport state = outbox_.report();
  state.received = input_.report(now);
  state.is_rate_limited = rate_limited_until_ > now - kRateLimitedFor;
  if (has_checkpoints_) {
    state.unconfirmed = confirmations_ ? confirmations_->report() : policy::Unconfirmed{};
  }
  state.is_stalled = confirmations_ && confirmations_->is_stalled();
  if (state.is_stalled) state.cause = policy::BacklogCause::transport;
  return state;
}

void ClientSession::await_low_watermark(const std::weak_ptr<policy::Producer>& producer) {
  run_on_worker([this, producer] { outbox_.await_low_watermark(producer); });
}

void ClientSession::enable_checkpoints() {
  run_on_worker([this] {
    if (connection_ == nullptr) return;
    checkpoints_ = std::make_unique<CheckpointSink>(connection_->transport());
    has_checkpoints_ = true;
    outbox_.attach(*checkpoints_);
  });
}

bool ClientSession::request_events() {
  if (is_on_realm_thread()) schedule_flush();
  return is_on_realm_thread();
}

void ClientSession::send_all(std::span<const FrameRef> frames) {
  const bool may_write = is_on_realm_thread() && collects_events_;
  Peer::send_all(frames.subspan(may_write ? outbox_.write_through(frames) : 0));
}

void ClientSession::close(CloseRequest close_request) {
  run_on_worker([this, request = std::move(close_request)] {
    // Flush first, so that frames held back only by batching are not dropped as a backlog.
    outbox_.flush();
    if (connection_ == nullptr) return;
    if (request.kind != CloseRequest::Kind::goodbye_after_drain || request.parks ||
        outbox_.empty()) {
      return finish(request);
    }
    after_drain_ = std::make_unique<CloseRequest>(request);
    connection_->on_draining();
  });
}

void ClientSession::schedule_flush() {
  if (!std::exchange(flush_scheduled_, true)) worker_.schedule_flush(*this);
}

void ClientSession::flush() {
  if (checkpoints_ && is_on_realm_thread()) {
    collects_events_ = true;
    hosted_.realm.flush_events(id_);
    collects_events_ = false;
  }
  flush_scheduled_ = false;
  outbox_.flush_or_defer();
  if (checkpoints_ && outbox_.has_backlog() && !std::exchange(reported_backlog_, true)) {
    post_to_realm(&Realm::on_backlog);
  }
  if (after_drain_ && outbox_.empty()) finish(*after_drain_);
}

// The ABORT goes through the realm, so that it follows the replies to earlier messages.
void ClientSession::on_protocol_violation(std::string_view cause) {
  end_in_realm([this, cause = std::string(cause)] {
    hosted_.realm.abort(id_, {realm::error::kProtocolViolation, cause});
  });
}

void ClientSession::on_rate_limited(Duration delay) {
  rate_limited_until_ = timers().now() + delay;
  post_to_realm(&Realm::on_rate_limited, delay);
}

void ClientSession::on_checkpoint(std::string_view bytes) {
  const auto number = policy::checkpoint_in(bytes);
  if (number && checkpoints_) post_to_realm(&Realm::on_confirmed, *number);
  if (!confirmations_) return;
  confirmations_->on_answer(number);
  if (confirmations_->is_all_confirmed()) confirmations_.reset();
}

void ClientSession::on_events_written(std::uint64_t count) {
  if (!has_checkpoints_) return;
  if (!confirmations_) [[unlikely]] {
    policy::ConfirmationTracker::Owner& owner = *this;
    confirmations_ = std::make_unique<policy::ConfirmationTracker>(
        timers(), worker_.outbox_context().checkpoint_pacer, owner);
  }
  confirmations_->on_events_written(count);
}

void ClientSession::on_checkpoint_written(std::string_view bytes) {
  if (confirmations_) confirmations_->on_checkpoint_written(read_big_endian(bytes));
}

void ClientSession::send_checkpoint(std::uint64_t number) {
  connection_->transport().send_checkpoint(policy::make_checkpoint(number)->bytes());
}

bool ClientSession::was_paused_since(Instant since) const {
  return std::max(paused_until_, rate_limited_until_) > since;
}

void ClientSession::on_stalled(bool stalled) {
  post_to_realm(&Realm::on_stalled, stalled, confirmations_->report());
}

void ClientSession::on_slow(policy::LimitKind limit, const policy::BacklogReport& report) {
  post_to_realm(&Realm::on_slow, limit, report);
}

void ClientSession::on_recovered(std::uint64_t dropped) {
  post_to_realm(&Realm::on_recovered, dropped);
}

void ClientSession::on_evicted(policy::LimitKind reason) {
  const std::uint64_t dropped = outbox_.report().dropped;
  guard_->note_undelivered(dropped);
  post_to_realm(&Realm::on_evicted, reason, dropped);
  finish(realm::eviction_for(reason));
}

void ClientSession::on_congested(bool congested) { post_to_realm(&Realm::on_congested, congested); }

void ClientSession::on_low_watermark(const std::weak_ptr<policy::Producer>& producer) {
  reported_backlog_ = false;
  worker_.hand_off(hosted_.owner, [producer] {
    if (const auto alive = producer.lock()) alive->on_low_watermark();
  });
}

void ClientSession::finish(const CloseRequest& close_request) {
  ClientConnection* const connection = connection_;
  if (connection == nullptr) return;
  end(close_request.reason, close_request.parks);
  connection->on_session_ended(close_request, close_request.dropped + outbox_.report().dropped);
}

void ClientSession::end(std::string_view cause, bool may_park) {
  connection_ = nullptr;
  outbox_.detach();
  if (may_park && checkpoints_) outbox_.close_without_loss();
  const std::uint64_t undelivered = outbox_.has_backlog() ? outbox_.report().queued_events : 0;
  outbox_.close();
  if (undelivered > 0) guard_->note_undelivered(undelivered);
  end_in_realm([this, cause = std::string(cause), last = report(), undelivered] {
    hosted_.realm.on_disconnect(id_, cause);
    hosted_.realm.history().record_traffic(id_, last, undelivered);
    hosted_.owner.hand_off(worker_, [this] { worker_.retire(*this); });
  });
  confirmations_.reset();
}

}  // namespace spillway::router
