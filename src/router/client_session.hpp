// A client's session as its worker sees it. It owns the outbox, and is the Peer that the realm
// sends to. The outbox writes to the connection's transport, which may end before or after it.
//
// It lives until its realm has acknowledged its end. Hand-offs are ordered, so none can reach a
// destroyed session.
#pragma once

#include <memory>
#include <optional>

#include "policy/input_meter.hpp"
#include "policy/outbox.hpp"
#include "policy/peer.hpp"
#include "router/checkpoint_sink.hpp"
#include "router/connection_tracker.hpp"
#include "router/hosted_realm.hpp"
#include "router/inbound_queue.hpp"

namespace spillway::router {

class ClientSession final : public policy::Peer,
                            private policy::Outbox::Owner,
                            private policy::ConfirmationTracker::Owner {
 public:
  // The caller has already counted it in hosted.session_count(worker).
  ClientSession(HostedRealm& hosted, Worker& worker, ConnectionTracker::Guard guard,
                ClientConnection& connection);
  ~ClientSession() override { --hosted_.session_count(worker_); }

  // On the realm's thread. If that is not the worker's, these hand their work off.
  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& frame) override;
  void set_policy(const SlowClientPolicy& policy) override;
  void set_rate_limit(const policy::RateLimit& limit) override;
  void pause(bool paused) override;
  void report_backlog(std::function<void(const policy::BacklogReport&)> callback) override;
  void await_low_watermark(const std::weak_ptr<policy::Producer>& producer) override;
  void enable_checkpoints() override;
  bool request_events() override;
  void send_all(std::span<const FrameRef> frames) override;
  void close(policy::CloseRequest close_request) override;
  // Also on the realm's thread: the last steps of receive(). Both return true if the session's
  // slice of time is over.
  bool receive_handed_off(HandoffBatch::Inbound& inbound, bool is_slice_over);
  bool pass_to_realm(wamp::Message& message) {
    const bool was_cheap = is_cheap(message);
    hosted_.realm.receive(id_, message);
    return hosted_.owner.end_message(was_cheap);
  }

  // The rest is on the worker's thread. Called by the Worker, and by the outbox:
  void deliver(const FrameRef& frame) {
    if (frame->kind() == FrameKind::checkpoint && checkpoints_) [[unlikely]] {
      checkpoints_->expect();
    }
    outbox_.push(frame);
    worker_.count_delivery(outbox_.pending_bytes());
  }
  void schedule_flush() override;
  void flush();
  bool has_backlog() const { return outbox_.has_backlog(); }

  // Called by the connection:
  void open(const std::optional<SlowClientPolicy>& host_policy);
  // Returns true if the connection's slice of time is over.
  bool receive(wamp::Message& message, std::size_t encoded_size) {
    input_.count(encoded_size, timers());
    if (is_on_realm_thread()) return pass_to_realm(message);
    const bool was_cheap = is_cheap(message);
    worker_.hand_off(hosted_.owner, *this, std::move(message), encoded_size);
    return worker_.end_message(was_cheap);
  }
  void on_rate_limited(Duration delay);
  bool realm_is_spread() const { return hosted_.sessions_elsewhere > 0; }
  void on_writable() { outbox_.on_writable(); }
  void on_protocol_violation(std::string_view cause);
  void on_checkpoint(std::string_view bytes);
  // Stops waiting for the backlog to drain before the GOODBYE.
  void cut_drain_short() { finish(*after_drain_); }
  // Drops the backlog, leaves the realm, and makes no more calls to the connection. With `may_park`
  // a resumable session loses nothing, because the realm still has its events.
  void end(std::string_view cause, bool may_park);

 private:
  std::function<void()> flush_waker() override { return worker_.flush_waker(*this); }
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_evicted(policy::LimitKind reason) override;
  void on_congested(bool congested) override;
  void on_low_watermark(const std::weak_ptr<policy::Producer>& producer) override;
  policy::BacklogTotals* totals() override { return &hosted_.backlogs; }
  void on_events_written(std::uint64_t count) override;
  void on_checkpoint_written(std::string_view bytes) override;

  void send_checkpoint(std::uint64_t number) override;
  bool was_paused_since(Instant since) const override;
  void on_stalled(bool stalled) override;

  Timers& timers() const { return worker_.outbox_context().timers; }
  // The outbox's report, with what only the connection knows.
  policy::BacklogReport report();
  bool is_on_realm_thread() const { return &worker_ == &hosted_.owner; }
  void run_on_worker(Task task);
  // Posts a call of a Realm method for this session to the realm's thread.
  template <class Method, class... Arguments>
  void post_to_realm(Method method, Arguments... arguments);
  void finish(const policy::CloseRequest& close_request);
  // Runs a task that ends the session on the realm's thread, after every earlier message.
  void end_in_realm(Task task);
  void update_pause();

  const ConnectionTracker::Guard guard_;
  HostedRealm& hosted_;
  Worker& worker_;
  // Set on the realm's thread. The worker may read it once it has been handed a frame.
  SessionId id_{};
  std::unique_ptr<InboundQueue> inbound_;  // used on the realm's thread, like the next
  bool paused_by_realm_ = false;
  const policy::PeerInfo info_;
  ClientConnection* connection_;  // null once the session has ended
  bool has_checkpoints_;
  bool flush_scheduled_ = false;
  bool collects_events_ = false;                 // during flush(), which may write them at once
  bool reported_backlog_ = false;                // until the next low watermark
  std::unique_ptr<CheckpointSink> checkpoints_;  // set if the session is resumable
  std::unique_ptr<policy::ConfirmationTracker> confirmations_;  // while events are unconfirmed
  policy::InputMeter input_;
  Instant paused_until_ = Instant::min();  // by the realm
  Instant rate_limited_until_ = Instant::min();
  policy::Outbox outbox_;
  std::unique_ptr<policy::CloseRequest> after_drain_;
};

}  // namespace spillway::router
