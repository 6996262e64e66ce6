// A State's events: how they reach its session at once, or wait in its queue.
#include "resume/state.hpp"

namespace spillway::resume {
namespace {

// The connection's own outbox must never drop an event, as a checkpoint behind it would then
// confirm it. So the session's limits bound only what that outbox holds beyond the send window.
SlowClientPolicy for_connection(const SlowClientPolicy& policy, const policy::Limits& limits) {
  if (policy.policy == Policy::notify) return policy;
  constexpr std::uint64_t kMinEventBytes = 16;
  SlowClientPolicy beyond{Policy::disconnect, policy.max_events.value_or(kMaxId) +
                                                  MemoryAccount::kMaxWindow / kMinEventBytes};
  if (policy.max_bytes) {
    beyond.max_bytes = *policy.max_bytes + MemoryAccount::kMaxWindow + limits.max_message;
  }
  if (policy.policy == Policy::disconnect) beyond.max_age = policy.max_age;
  return beyond;
}

}  // namespace

void State::push(const FrameRef& event) {
  // Without a parked session there is a Delivery, and its replay has started.
  if (parked_ == nullptr && !queue_ && event->is_event()) [[likely]] {
    SendWindow& window = delivery_->window();
    if (window.has_room()) return window.send(event);
  }
  enqueue(event);
}

[[gnu::noinline]] void State::enqueue(const FrameRef& event) {
  if (extras_ && extras_->accepts_event && !extras_->accepts_event()) return;
  EventQueue& queue = ensure_queue();
  queue.newest().push(event);
  if (queue.is_congested()) owner_.context().realm.message_sender().throttle_source(holder());
}

EventQueue& State::ensure_queue() {
  if (queue_) return *queue_;
  EventQueue::Owner& owner = *this;
  queue_ = std::make_unique<EventQueue>(owner_.context(), owner, holder().serializer,
                                        holder().effective_policy);
  queue_->set_reader(reader_);
  return *queue_;
}

void State::discard_queue() {
  if (!queue_) return;
  dropped += queue_->report().undelivered();
  queue_.reset();
}

void State::set_reader(QueueReader* reader) {
  reader_ = reader;
  if (queue_) queue_->set_reader(reader);
}

void State::drain() {
  if (!queue_) return;
  queue_->drain();
  if (queue_->empty()) discard_queue();
}

policy::BacklogReport State::report() const {
  policy::BacklogReport sum{.enqueued = dropped, .dropped = dropped};
  sum.policy = holder().effective_policy.policy;
  if (queue_) sum.add_waiting(queue_->report());
  return sum;
}

void State::set_policy(const SlowClientPolicy& policy) {
  if (queue_) queue_->set_policy(policy);
  holder().peer.set_policy(for_connection(policy, owner_.context().realm.limits()));
}

void State::on_subscribed(const realm::Subscription& subscription) {
  delivery_->on_subscribed(subscription);
}

void State::on_confirmed(std::uint64_t checkpoint) {
  // The client is here, so it has not gone elsewhere.
  if (is_stale && owner_.is_informed()) is_stale = false;
  delivery_->window().confirm(checkpoint, last_confirmed);
  drain();
}

void State::on_evicted(policy::LimitKind reason) {
  if (!delivery_) return owner_.end(*this, Ending::budget);
  owner_.context().realm.evict(delivery_->session(), reason);
}

void State::on_set_aside_evicted(SubscriptionId subscription) {
  if (!delivery_) return defer_drop(subscription, "expired");
  delivery_->drop_late(subscription, "expired");
  delivery_->await_subscriptions();
}

// The realm hears of these two in a later turn, because it publishes them.
void State::on_slow(policy::LimitKind limit, const policy::BacklogReport& report) {
  if (!delivery_ || std::exchange(delivery_->reported_slow, true)) return;
  Context& context = owner_.context();
  context.post([&realm = context.realm, id = holder().id, limit, report] {
    realm.on_slow(id, limit, report);
  });
}

void State::on_recovered(std::uint64_t lost) {
  if (!delivery_ || !std::exchange(delivery_->reported_slow, false)) return;
  Context& context = owner_.context();
  context.post([&realm = context.realm, id = holder().id, lost] { realm.on_recovered(id, lost); });
}

void State::on_congestion_ended() {
  for (realm::Session* subscriber : {session(), parked_}) {
    if (subscriber != nullptr) owner_.context().realm.resume_throttled_sources(*subscriber);
  }
}

}  // namespace spillway::resume
