#include "webhooks/webhook.hpp"

#include "wamp/messages/options.hpp"

namespace spillway::webhooks {
namespace {

constexpr std::string_view kOnMessage = "spillway.queue.on_message";
constexpr std::chrono::seconds kJoinAgainAfter{1};
constexpr std::chrono::minutes kMaxPause{5};
constexpr std::size_t kLogLines = 3;
constexpr int kTouchesPerTimeout = 3;

bool is_success(int status) { return status >= 200 && status < 300; }
// These two speak of the endpoint as a whole, and not of one event.
bool is_overload(int status) { return status == 429 || status == 503; }

std::string cause_of(const Expected<Webhook::Http::Response>& response) {
  if (!response) return "no answer: " + quote(response.error().message);
  const bool is_redirect = response->status >= 300 && response->status < 400;
  return fmt::format("status {}{}", response->status,
                     is_redirect ? ", and redirects are not followed" : "");
}

}  // namespace

Webhook::Webhook(const Context& context, Settings settings)
    : context_(context),
      settings_(std::move(settings)),
      session_(context.realm, {std::bind_front(&Webhook::on_event, this),
                               std::bind_front(&Webhook::on_close, this)}),
      log_(context.realm.timers(), kLogLines),
      join_timer_(context.realm.timers(), [this] { join(); }),
      pause_timer_(context.realm.timers(), [this] { send_waiting(); }),
      touch_timer_(context.realm.timers(), [this] { touch_held(); }) {
  join_timer_.start({});
}

void Webhook::reconfigure(Settings settings) {
  if (settings == settings_ && session_.is_open()) return;
  settings_ = std::move(settings);
  paused_until_ = {};
  pause_timer_.start({});
  join_timer_.start({});
}

void Webhook::stop() {
  is_stopping_ = true;
  lose_membership();
  // Unlike a disconnect, leaving never makes an event a dead letter.
  session_.call("spillway.queue.leave", queue_name(),
                [this](const auto& /*result*/) { session_.disconnect(); });
}

Value Webhook::describe() const {
  const Instant now = context_.realm.timers().now();
  return {
      {"stream", settings_.stream},
      {"queue", settings_.queue},
      {"host", settings_.host},
      {"joined", is_member_},
      {"in_flight", in_flight_},
      {"delivered", counts_.delivered},
      {"failed", counts_.failed},
      {"dead", counts_.dead},
      {"paused_ms", std::chrono::ceil<Milliseconds>(std::max(paused_until_, now) - now).count()},
      {"last_error", last_error_.empty() ? Value() : Value(last_error_)}};
}

void Webhook::join() {
  if (is_stopping_) return;
  if (!context_.is_realm_ready()) return join_timer_.start(kJoinAgainAfter);
  if (!session_.is_open()) {
    session_.open("webhook." + settings_.queue);
    session_.subscribe(kOnMessage);
    session_.subscribe(realm::kOnRevoked);
  }
  Value arguments = queue_name();
  arguments["max_in_flight"] = settings_.max_in_flight;
  arguments["max_attempts"] = settings_.max_attempts;
  if (settings_.starts_now) arguments["after"] = "now";
  if (!settings_.topic.empty()) {
    arguments["topic"] = settings_.topic;
    arguments["match"] = wamp::name_of(settings_.match);
  }
  session_.call("spillway.queue.join", arguments, std::bind_front(&Webhook::on_joined, this));
}

void Webhook::on_joined(const Expected<Value>& result) {
  if (is_stopping_) return;
  if (!result) {
    last_error_ = "cannot join its queue: " + result.error().message;
    warn(last_error_);
    // After a reload, it must not go on under a filter that the configuration no longer has.
    if (is_member_) session_.call("spillway.queue.leave", queue_name());
    return lose_membership();
  }
  if (!std::exchange(is_member_, true)) last_error_.clear();
  max_attempts_ = wamp::uint_at(*result, "max_attempts");
  touch_interval_ = Milliseconds{wamp::uint_at(*result, "ack_timeout_ms") / kTouchesPerTimeout + 1};
  if (max_attempts_ != settings_.max_attempts) {
    warn(fmt::format("max_attempts stays {}, which the queue was created with", max_attempts_));
  }
  // A join without a topic accepts any filter.
  if (settings_.topic.empty() && result->contains("topic")) {
    warn(fmt::format("topic stays {}, which the queue was created with",
                     quote(wamp::text_at(*result, "topic"))));
  }
}

void Webhook::on_event(std::string_view topic, std::string_view json) {
  if (topic != kOnMessage) return lose_membership();  // the queue has been deleted
  if (!is_member_) return;
  waiting_.push_back(Delivery::parse(json));
  held_.insert(waiting_.back().id);
  if (!touch_timer_.running()) touch_timer_.start(touch_interval_);
  send_waiting();
}

void Webhook::on_close(const std::string& reason) {
  lose_membership();
  // Only a reload brings a realm back.
  if (reason == realm::reason::kCloseRealm || reason == realm::error::kNoSuchRealm) {
    join_timer_.cancel();
  }
}

void Webhook::lose_membership() {
  is_member_ = false;
  held_.clear();
  waiting_.clear();
  join_timer_.start(kJoinAgainAfter);
}

void Webhook::send_waiting() {
  if (context_.realm.timers().now() < paused_until_) return pause_timer_.start_at(paused_until_);
  // The requests of an earlier membership count too, until they have ended.
  for (; !waiting_.empty() && in_flight_ < settings_.max_in_flight; waiting_.pop_front()) {
    Delivery& next = waiting_.front();
    auto on_done = [weak = weak_from_this(),
                    sent = Delivery{next.id, next.sequence, next.publication, next.attempt}](
                       const Expected<Http::Response>& response) {
      if (const auto self = weak.lock()) self->on_response(sent, response);
    };
    ++in_flight_;
    context_.send(request_for(settings_, std::move(next), context_.wall_clock()),
                  std::move(on_done));
  }
}

void Webhook::on_response(const Delivery& delivery, const Expected<Http::Response>& response) {
  --in_flight_;
  const bool is_held = held_.erase(delivery.id) > 0;
  if (response && is_success(response->status)) {
    ++counts_.delivered;
    last_error_.clear();
    if (is_held) session_.call("spillway.queue.ack", {{"delivery", delivery.id}});
    return send_waiting();
  }

  ++counts_.failed;
  last_error_ = cause_of(response);
  const auto retry_after = response ? response->retry_after : std::nullopt;
  // Without a pause, a long backlog would use up its attempts at the speed of the refusals.
  if (!response || is_overload(response->status)) {
    pause_for(retry_after ? std::min<std::chrono::seconds>(*retry_after, kMaxPause)
                          : settings_.first_retry / 2);
  }
  if (is_held) {
    const double jitter = std::uniform_real_distribution{}(random_);
    const Milliseconds delay = retry_delay(settings_, delivery.attempt, jitter, retry_after);
    session_.call("spillway.queue.retry", {{"delivery", delivery.id}, {"delay_ms", delay.count()}});
    const bool is_last = delivery.attempt >= max_attempts_;
    counts_.dead += is_last ? 1 : 0;
    warn(fmt::format("attempt {} for sequence {} failed with {}; {}", delivery.attempt,
                     delivery.sequence, last_error_,
                     is_last ? "the event is now a dead letter"
                             : fmt::format("the next is in {} ms", delay.count())));
  }
  send_waiting();
}

void Webhook::pause_for(Milliseconds time) {
  paused_until_ = std::max(paused_until_, context_.realm.timers().now() + time);
}

// The queue's own timeout may be shorter than a request's, or than a pause.
void Webhook::touch_held() {
  if (held_.empty()) return;
  touch_timer_.start(touch_interval_);
  if (session_.is_paused()) return;
  for (const std::uint64_t id : held_) {
    session_.call("spillway.queue.touch", {{"delivery", id}}, [this, id](const auto& result) {
      if (result) return;
      held_.erase(id);
      std::erase_if(waiting_, [id](const Delivery& delivery) { return delivery.id == id; });
    });
  }
}

void Webhook::warn(std::string_view what) {
  log_.warn(fmt::format("realm {}: webhook to {} for queue {} of stream {}: {}",
                        context_.realm.settings().name, settings_.host, quote(settings_.queue),
                        quote(settings_.stream), what));
}

}  // namespace spillway::webhooks
