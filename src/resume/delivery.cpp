#include "resume/delivery.hpp"

#include "policy/gap_notices.hpp"
#include "resume/state.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::resume {
namespace {

// The wait for a further SUBSCRIBE, after WELCOME or the latest one.
constexpr std::chrono::seconds kResubscribeWait{2};

}  // namespace

Delivery::Delivery(Context& context, State& state, realm::Session& session)
    : window_(context, session),
      context_(context),
      state_(state),
      session_(session),
      broker_(context.realm.broker()),
      latest_replay_(context.timers().now() + kResubscribeWait + context.settings.window),
      timer_(context.timers(), [this] { on_timer(); }) {}

void Delivery::await_subscriptions() {
  const realm::Session* parked = state_.parked();
  if (parked == nullptr || broker_.subscription_count(*parked) == 0) {
    state_.remove_parked_session();
    timer_.cancel();
    is_replaying_ = true;
  } else if (!is_replaying_) {
    timer_.start_at(std::min(context_.timers().now() + kResubscribeWait, latest_replay_));
  }
  if (is_replaying_ && state_.queue() != nullptr) state_.queue()->schedule_drain();
}

void Delivery::on_subscribed(const realm::Subscription& subscription) {
  if (subscription.is_exactly(realm::kOnGap)) {
    for (auto& [id, gap] : state_.take_deferred_gaps()) notify(std::move(gap));
  }
  realm::Session* parked = state_.parked();
  if (parked == nullptr) return;
  if (broker_.is_subscribed(*parked, subscription)) {
    broker_.unsubscribe_without_reply(*parked, subscription.match, subscription.pattern);
    state_.extras().late.erase(subscription.id);
    if (EventQueue* queue = state_.queue()) queue->restore(subscription.id);
  }
  await_subscriptions();
}

void Delivery::on_backlog() {
  if (window_.is_blocked()) return;
  window_.set_blocked(true);
  session_.peer.await_low_watermark(weak_from_this());
}

void Delivery::on_low_watermark() {
  window_.set_blocked(false);
  state_.drain();
}

void Delivery::drop_late(SubscriptionId subscription, std::string_view reason) {
  if (const auto gap = state_.drop_parked_subscription(subscription, reason)) notify(*gap);
}

void Delivery::drop_all_late(std::string_view reason) {
  const realm::Session* parked = state_.parked();
  if (parked == nullptr) return;
  for (const auto* late : broker_.subscriptions_of(*parked)) drop_late(late->id, reason);
  await_subscriptions();
}

void Delivery::notify(policy::Gap gap, PublicationId id) {
  const realm::Subscription* on_gap = broker_.find(wamp::Match::exact, realm::kOnGap);
  if (on_gap == nullptr || !broker_.is_subscribed(session_, *on_gap)) {
    return state_.extras().gaps.add_bounded(std::move(gap));
  }
  window_.send(policy::encode_gap_notice(gap, session_.peer.info(), on_gap->id, id));
}

void Delivery::notify(policy::Gap gap) { notify(std::move(gap), wamp::random_id<PublicationId>()); }

void Delivery::take(const FrameRef& frame, bool /*was_sent*/) {
  if (is_notice(frame->kind())) {
    auto notice = context_.parser.read_notice(session_.serializer, frame->bytes());
    const SubscriptionId subscription = notice.gap.subscription;
    if (!is_late(subscription)) return notify(std::move(notice.gap), notice.id);
    return state_.queue()->set_aside(subscription).push(std::move(notice.gap));
  }
  if (frame->label().subscription != SubscriptionId{}) return route(frame);
  const auto event = context_.parser.relabel(
      session_.serializer, frame, [this](SubscriptionId id) { return broker_.find(id); });
  if (!event) return notify(event.error());
  if (*event) route(*event);
}

// An event whose subscription has ended is discarded: the client either asked for that, or was
// told.
void Delivery::route(const FrameRef& event) {
  const FrameLabel label = event->label();
  if (is_late(label.subscription)) return state_.queue()->set_aside(label.subscription).push(event);
  const realm::Subscription* subscription = broker_.find(label.subscription);
  if (subscription == nullptr || !broker_.is_subscribed(session_, *subscription)) return;
  if (!label.topic.empty() && !session_.may(realm::Action::subscribe, label.topic)) return;
  if (event->size() <= session_.max_message) return window_.send(event);
  context_.totals.count(policy::DropReason::too_large, 1);
  notify(policy::Gap::of(label, "too_large"));
}

bool Delivery::is_late(SubscriptionId id) const {
  const realm::Subscription* subscription = state_.parked() == nullptr ? nullptr : broker_.find(id);
  return subscription != nullptr && broker_.is_subscribed(*state_.parked(), *subscription);
}

void Delivery::on_timer() {
  if (!std::exchange(is_replaying_, true)) {
    // A subscription that was late before keeps its deadline, or it could be parked for ever.
    const Instant deadline = context_.timers().now() + context_.settings.window;
    for (const realm::Subscription* late : broker_.subscriptions_of(*state_.parked())) {
      state_.extras().late.try_emplace(late->id, deadline);
    }
  }
  expire_late();
  await_subscriptions();
}

void Delivery::expire_late() {
  std::vector<SubscriptionId> expired;
  Instant next = Instant::max();
  for (const auto& [subscription, deadline] : state_.extras().late) {
    if (deadline <= context_.timers().now()) {
      expired.push_back(subscription);
    } else {
      next = std::min(next, deadline);
    }
  }
  for (const SubscriptionId subscription : expired) drop_late(subscription, "not_resubscribed");
  if (next != Instant::max()) timer_.start_at(next);
}

}  // namespace spillway::resume
