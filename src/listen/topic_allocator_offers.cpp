// TopicAllocator's handling of an offer, from choosing a listener to the arbiter's decision.
#include "base/log.hpp"
#include "listen/topic_allocator.hpp"

namespace spillway::listen {
namespace {

// Per listener. Beyond this, an "unsupported" rejection is remembered only while its topic has
// subscribers.
constexpr std::size_t kMaxUnsupported = 100'000;

EndReason reason_for_handover(const Assignment& assignment) {
  return assignment.owner != nullptr && assignment.owner->stopping ? EndReason::drain
                                                                   : EndReason::rebalance;
}

}  // namespace

Expected<Assignment*, realm::WampError> TopicAllocator::find_offer(const realm::Session& session,
                                                                   OfferId id) const {
  const auto found = open_offers_.find(id);
  if (found == open_offers_.end() && id != OfferId{} && id <= last_offer_) {
    return realm::WampError{kOfferExpired,
                            fmt::format("offer {} has expired, or has been answered", number(id))};
  }
  if (found == open_offers_.end() || &found->second->offer.value().listener->session != &session) {
    return realm::WampError{realm::error::kInvalidArgument,
                            fmt::format("offer {} was not made to this session", number(id))};
  }
  return found->second;
}

void TopicAllocator::make_offer(Assignment& assignment, ProviderListener& listener) {
  assignment.offer = Offer{.listener = &listener};
  listener.last_turn = ++last_turn_;
  listener.queued.emplace_hint(listener.queued.end(), assignment.id, &assignment);
  send_queued(listener);
}

void TopicAllocator::propose_move(Assignment& assignment, ProviderListener& successor) {
  assignment.rebalancing = true;
  ++assignment.owner->leaving;
  make_offer(assignment, successor);
}

// An offer's timeout starts when it is sent, so at most max_offers are outstanding per listener and
// the rest wait in its queue.
void TopicAllocator::send_queued(ProviderListener& listener) {
  while (!listener.queued.empty() && listener.offered.size() < deps_.settings.max_offers) {
    Assignment& assignment = *listener.queued.begin()->second;
    listener.offered.insert(listener.queued.extract(listener.queued.begin()));
    Offer& offer = assignment.offer.value();
    offer.stage = Offer::Stage::sent;
    offer.id = last_offer_ = next_id(last_offer_);
    offer.responses_before = listener.response_count;
    open_offers_.emplace(offer.id, &assignment);
    start_timer(assignment, now() + deps_.settings.offer_timeout);
    deps_.events.offer(assignment, offer);
  }
}

void TopicAllocator::close_offer(Assignment& assignment) {
  detach(assignment, assignment.offer.value());
  assignment.offer.reset();
  if (std::exchange(assignment.rebalancing, false)) --assignment.owner->leaving;
}

// Removes the offer from its listener's `queued` or `offered` set.
void TopicAllocator::detach(Assignment& assignment, Offer& offer) {
  ProviderListener* listener = std::exchange(offer.listener, nullptr);
  if (listener == nullptr) return;
  if (offer.stage == Offer::Stage::queued) {
    listener->queued.erase(assignment.id);
  } else {
    open_offers_.erase(offer.id);
    assignment.timer.reset();
    listener->offered.erase(assignment.id);
    send_queued(*listener);
  }
  on_capacity_freed(*listener);
  if (offer.stage == Offer::Stage::claimed && !listener->session.deferred.empty()) {
    deps_.task_queue.defer(
        [&realm = deps_.realm, id = listener->session.id] { realm.retry_deferred(id); });
  }
}

void TopicAllocator::withdraw(Assignment& assignment) {
  if (!assignment.offer) return;
  if (!assignment.is_claimed()) {
    close_offer(assignment);
    return review_soon(assignment);
  }
  // The assignment stays claimed until the arbiter decides.
  if (const auto call = std::exchange(assignment.offer->accept_call, std::nullopt)) {
    call->refuse({kOfferExpired, "the offer was withdrawn"});
  }
  detach(assignment, *assignment.offer);
}

void TopicAllocator::withdraw_queued(ProviderListener& listener) {
  while (!listener.queued.empty()) withdraw(*listener.queued.begin()->second);
}

void TopicAllocator::withdraw_all(ProviderListener& listener) {
  withdraw_queued(listener);
  while (!listener.offered.empty()) withdraw(*listener.offered.begin()->second);
}

void TopicAllocator::back_off(Assignment& assignment, Instant until) {
  const ProviderListener& listener = *assignment.offer.value().listener;
  std::erase_if(assignment.backoffs,
                [&](const OfferBackoff& earlier) { return earlier.listener == listener.id; });
  assignment.backoffs.push_back({listener.id, listener.times_ready, until});
  close_offer(assignment);
}

void TopicAllocator::expire(Assignment& assignment, const Offer& offer) {
  ProviderListener& listener = *offer.listener;
  const Instant until = now() + deps_.settings.rediscover;
  // If the listener has responded to nothing since this offer, move its queued offers on now.
  // Otherwise each would have to time out in turn.
  while (listener.response_count == offer.responses_before && !listener.queued.empty()) {
    Assignment& behind = *listener.queued.begin()->second;
    back_off(behind, until);
    review_soon(behind);
  }
  back_off(assignment, until);
}

void TopicAllocator::reject_as_busy(Assignment& assignment, std::optional<Duration> retry) {
  constexpr Duration kMinBackoff = std::chrono::milliseconds{1};
  ++assignment.offer.value().listener->response_count;
  back_off(assignment, now() + std::max(retry.value_or(deps_.settings.rediscover), kMinBackoff));
  review(assignment);
}

void TopicAllocator::reject_as_unsupported(Assignment& assignment) {
  ProviderListener& listener = *assignment.offer.value().listener;
  ++listener.response_count;
  // Stored in the listener if possible, so that it is freed with the listener. An assignment may
  // outlive any number of listeners.
  if (listener.unsupported.size() < kMaxUnsupported) {
    listener.unsupported.insert(assignment.topic.name);
    close_offer(assignment);
  } else {
    back_off(assignment, Instant::max());
  }
  review(assignment);
}

void TopicAllocator::accept(Assignment& assignment, const realm::Reply& reply) {
  Offer& offer = assignment.offer.value();
  ++offer.listener->response_count;
  offer.stage = Offer::Stage::claimed;
  offer.accept_call = reply;
  open_offers_.erase(offer.id);
  assignment.timer.reset();
  // The callback can hold a reference, because a claimed assignment is never destroyed.
  deps_.arbiter.claim(
      {assignment.topic.name, assignment.group, offer.listener->session.id, offer.listener->id,
       offer.id, assignment.owner != nullptr ? assignment.epoch : Epoch{},
       reason_for_handover(assignment)},
      [this, &assignment](std::optional<Epoch> epoch) { on_claim_decided(assignment, epoch); });
}

void TopicAllocator::on_claim_decided(Assignment& assignment, std::optional<Epoch> epoch) {
  const Offer offer = assignment.offer.value();
  if (epoch && assignment.owner != nullptr)
    end_ownership(assignment, reason_for_handover(assignment));
  if (!offer.accept_call) {
    if (epoch)
      deps_.arbiter.release(assignment.topic.name, assignment.group, *epoch, EndReason::released);
    close_offer(assignment);
  } else if (epoch) {
    set_owner(assignment, *offer.listener, *epoch);
    offer.accept_call->result(*epoch);
    close_offer(assignment);
    deps_.events.owner_changed(assignment);
  } else {
    offer.accept_call->refuse({kOfferExpired, "another provider claimed the topic first"});
    back_off(assignment, now() + deps_.settings.rediscover);
  }
  review(assignment);
}

}  // namespace spillway::listen
