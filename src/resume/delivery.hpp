// Delivers a resumable client's queue to its present session. It waits for the session to renew the
// parked subscriptions, checks each event against the session's rights, and sets aside what has not
// been asked for again. Owned by the realm's thread.
#pragma once

#include <memory>

#include "resume/queue_segment.hpp"
#include "resume/send_window.hpp"

namespace spillway::resume {

class State;

class Delivery final : public QueueReader,
                       public policy::Producer,
                       public std::enable_shared_from_this<Delivery> {
 public:
  Delivery(Context& context, State& state, realm::Session& session);

  realm::Session& session() const { return session_; }
  SendWindow& window() { return window_; }

  // Starts the replay if no parked subscription is left, and otherwise waits a while for the rest.
  void await_subscriptions();
  void on_subscribed(const realm::Subscription& subscription);
  // The connection has a backlog.
  void on_backlog();
  // Ends a parked subscription that was not renewed, with a gap notice.
  void drop_late(SubscriptionId subscription, std::string_view reason);
  void drop_all_late(std::string_view reason);

  // Sends a gap notice, or keeps it until the session subscribes to on_gap.
  void notify(policy::Gap gap, PublicationId id);
  void notify(policy::Gap gap);

  bool reported_slow = false;

 private:
  bool has_room() const override { return is_replaying_ && window_.has_room(); }
  void take(const FrameRef& frame, bool was_sent) override;
  void on_low_watermark() override;

  void route(const FrameRef& event);
  bool is_late(SubscriptionId id) const;
  void on_timer();
  void expire_late();

  SendWindow window_;
  Context& context_;
  State& state_;
  realm::Session& session_;
  realm::Broker& broker_;
  bool is_replaying_ = false;
  const Instant latest_replay_;  // a client that never stops subscribing still gets its events
  Timer timer_;                  // starts the replay, and then expires late subscriptions
};

}  // namespace spillway::resume
