// A State's life: how it gets a session, is parked, and ends.
#include "resume/state.hpp"

#include <algorithm>

namespace spillway::resume {
namespace {

// Roughly the memory of a subscription or a testament, without its text.
constexpr std::uint64_t kItemCost = 128;

std::uint64_t cost_of(std::span<const realm::Testament> testaments) {
  std::uint64_t bytes = 0;
  for (const realm::Testament& testament : testaments) {
    bytes += kItemCost + testament.topic.size() + testament.payload.size() +
             Value::to_msgpack(testament.options).size();
  }
  return bytes;
}

std::uint64_t cost_of(const Value& dictionary) {
  if (dictionary.is_null()) return 0;
  std::uint64_t bytes = Value::to_msgpack(dictionary).size();
  for (const Value& item : dictionary) bytes += kItemCost * std::max<std::size_t>(item.size(), 1);
  return bytes;
}

// Whether the queue may hold events that the new session could not have been sent.
bool has_changed(const realm::Session& before, const realm::Session& now) {
  return before.identity.authrole != now.identity.authrole || before.serializer != now.serializer ||
         before.used_claims != now.used_claims ||
         (before.filtered_by_attribute && (before.attributes != now.attributes ||
                                           before.identity.authmethod != now.identity.authmethod));
}

// Copies what decides which events a subscriber gets.
void copy_audience(const realm::Session& from, realm::Session& to) {
  to.addressed_as = from.addressed_as;
  to.identity = from.identity;
  to.attributes = from.attributes;
}

}  // namespace

State::~State() {
  queue_.reset();
  set_charge(0);
}

State::Extras& State::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

const std::vector<realm::Testament>& State::testaments() const {
  static const std::vector<realm::Testament> kNone;
  return extras_ ? extras_->testaments : kNone;
}

policy::DeferredGaps::Gaps State::take_deferred_gaps() {
  return extras_ ? extras_->gaps.take() : policy::DeferredGaps::Gaps{};
}

void State::attach(realm::Session& session, std::optional<PublicationId> after, bool is_new) {
  delivery_ = std::make_shared<Delivery>(owner_.context(), *this, session);
  session.resumable = this;
  session.peer.enable_checkpoints();
  if (is_new) {
    last_confirmed.event = after.value_or(PublicationId{});
  } else {
    adopt_backlog(session, after);
  }
  set_reader(delivery_.get());
  set_policy(session.effective_policy);
}

void State::adopt_backlog(realm::Session& session, std::optional<PublicationId> after) {
  realm::Broker& broker = owner_.context().realm.broker();
  if (has_changed(*parked_, session)) {
    // The parked session itself stays until start(), so that other nodes always find the state.
    for (const realm::Subscription* subscription : broker.subscriptions_of(*parked_)) {
      broker.unsubscribe_without_reply(*parked_, subscription->match, subscription->pattern);
    }
    discard_queue();
    take_deferred_gaps();
    last_confirmed.event = after.value_or(PublicationId{});
    return delivery_->notify(policy::Gap::of_all("changed"));
  }
  copy_audience(session, *parked_);
  session.filtered_by_attribute = parked_->filtered_by_attribute;
  // The last confirmed id comes first, as a later frame with that id has not been handled.
  if (!after || last_confirmed.is(*after)) return;
  if (queue_ && queue_->skip_through(*after, last_confirmed)) return;
  delivery_->notify(policy::Gap::of_all("unknown_position"));
}

void State::start() {
  realm::ClusterHooks* cluster = owner_.context().realm.cluster_hooks();
  replicate(delivery_->session(), testaments());
  if (cluster != nullptr && parked_ != nullptr) {
    cluster->flush_testaments(*parked_, realm::Testament::Scope::destroyed);
  }
  delivery_->await_subscriptions();
}

void State::on_end(realm::Session& session, realm::SessionEnd how) {
  if (how != realm::SessionEnd::resumable) {
    const bool is_goodbye = how == realm::SessionEnd::goodbye;
    if (!session.parked || !delivery_) {
      return owner_.end(*this, is_goodbye ? Ending::goodbye : Ending::closed);
    }
    // Only the late subscriptions were closed, and the session goes on.
    return delivery_->drop_all_late("not_resubscribed");
  }

  if (UnconfirmedFrames& unconfirmed = delivery_->window().unconfirmed(); !unconfirmed.empty()) {
    ensure_queue().put_back(unconfirmed);
  }
  set_reader(nullptr);
  delivery_.reset();

  realm::Realm& realm = owner_.context().realm;
  // A client could otherwise add to its parked subscriptions with each connection.
  const realm::Broker& broker = realm.broker();
  if (parked_ != nullptr &&
      broker.subscription_count(session) + broker.subscription_count(*parked_) >
          realm.limits().max_subscriptions) {
    for (const auto* late : broker.subscriptions_of(*parked_))
      defer_drop(late->id, "not_resubscribed");
  }
  std::vector<std::pair<wamp::Match, std::string>> subscriptions;
  for (const realm::Session* subscriber : {&session, parked_}) {
    if (subscriber == nullptr) continue;
    session.filtered_by_attribute |= subscriber->filtered_by_attribute;
    for (const auto* subscription : broker.subscriptions_of(*subscriber)) {
      if (subscription->is_exactly(realm::kOnGap) || !realm.is_private_topic(*subscription)) {
        subscriptions.emplace_back(subscription->match, subscription->pattern);
      }
    }
  }
  parked_at = realm.timers().now();
  park(session, subscriptions);
}

void State::park(const realm::Session& model,
                 const std::vector<std::pair<wamp::Match, std::string>>& subscriptions) {
  Context& context = owner_.context();
  realm::Session* const earlier = parked_;
  // It must get no event twice while both have the same subscriptions.
  if (earlier != nullptr) earlier->resumable = nullptr;
  parked_ = &context.realm.add_parked(context.parked_peer(model.serializer), model, *this);
  copy_audience(model, *parked_);
  parked_->filtered_by_attribute = model.filtered_by_attribute;
  parked_->credential_digest = model.credential_digest;
  parked_->effective_policy = model.effective_policy;

  std::uint64_t bytes = cost_of(parked_->attributes) + cost_of(parked_->claims) +
                        cost_of(parked_->used_claims) + cost_of(testaments());
  for (const auto& [match, pattern] : subscriptions) {
    context.realm.broker().subscribe_without_reply(*parked_, match, pattern);
    bytes += kItemCost + pattern.size();
  }
  set_charge(bytes);
  replicate(*parked_, testaments());
  if (earlier != nullptr) context.realm.remove_parked(*earlier);
  owner_.on_parked(*this);
}

void State::remove_parked_session() {
  if (parked_ == nullptr) return;
  realm::Session& parked = *std::exchange(parked_, nullptr);
  if (delivery_) delivery_->session().filtered_by_attribute |= parked.filtered_by_attribute;
  if (extras_) extras_->late.clear();
  set_charge(0);
  owner_.context().realm.remove_parked(parked);
}

std::optional<policy::Gap> State::drop_parked_subscription(SubscriptionId id,
                                                           std::string_view reason) {
  realm::Broker& broker = owner_.context().realm.broker();
  extras().late.erase(id);
  if (queue_) queue_->discard_set_aside(id);
  const realm::Subscription* subscription = broker.find(id);
  if (subscription == nullptr) return std::nullopt;
  policy::Gap gap = policy::Gap::of_all(reason);
  gap.subscription = id;
  gap.topic = subscription->pattern;
  broker.unsubscribe_without_reply(*parked_, subscription->match, gap.topic);
  if (gap.topic == realm::kOnGap) return std::nullopt;
  // If the client subscribes again it gets what is still queued, and another gap follows that.
  if (queue_ && !queue_->is_drained()) push(gap);
  return gap;
}

void State::defer_drop(SubscriptionId id, std::string_view reason) {
  if (auto gap = drop_parked_subscription(id, reason)) extras().gaps.add_bounded(std::move(*gap));
}

void State::finish(Ending why) {
  realm::Session& author = holder();
  author.resumable = nullptr;
  queue_.reset();
  delivery_.reset();
  remove_parked_session();
  if (why == Ending::handed_over || why == Ending::saved) return;
  for (const realm::Testament& testament : testaments()) {
    execute(testament, author, owner_.context().realm);
  }
}

void State::keep_testaments(std::vector<realm::Testament> testaments) {
  if (testaments.empty()) return;
  set_charge(charge_ + cost_of(testaments));
  replicate(*parked_, testaments);
  extras().testaments = std::move(testaments);
}

void State::forget_testaments() {
  if (testaments().empty()) return;
  extras_->testaments.clear();
  if (realm::ClusterHooks* cluster = owner_.context().realm.cluster_hooks()) {
    cluster->flush_testaments(holder(), realm::Testament::Scope::destroyed);
  }
}

// So that another node can publish them if this one dies.
void State::replicate(realm::Session& session, std::span<const realm::Testament> testaments) {
  realm::ClusterHooks* cluster = owner_.context().realm.cluster_hooks();
  if (cluster == nullptr) return;
  for (const realm::Testament& testament : testaments) cluster->add_testament(session, testament);
}

void State::set_charge(std::uint64_t bytes) {
  MemoryAccount& memory = owner_.context().memory;
  memory.add(bytes);
  memory.remove(std::exchange(charge_, bytes));
}

}  // namespace spillway::resume
