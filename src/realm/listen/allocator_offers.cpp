// An offer, from the scheduler's choice to the ledger's verdict.
#include "policy/log.hpp"
#include "realm/listen/allocator.hpp"

namespace spillway::realm::listen {
namespace {

// For each listener. Past it, a refusal lasts only while its topic has subscribers.
constexpr std::size_t kMaxUnsupported = 100'000;

Ending reason_for_handover(const Seat& seat) {
  return seat.owner != nullptr && seat.owner->stopping ? Ending::drain : Ending::rebalance;
}

}  // namespace

Expected<Seat*, Refusal> Allocator::find_offer(const Session& session, OfferId id) const {
  const auto found = open_offers_.find(id);
  if (found == open_offers_.end() && id != OfferId{} && id <= last_offer_) {
    return Refusal{kOfferExpired,
                   fmt::format("offer {} has expired, or has been answered", number(id))};
  }
  if (found == open_offers_.end() || &found->second->offer.value().listener->session != &session) {
    return Refusal{error::kInvalidArgument,
                   fmt::format("offer {} was not made to this session", number(id))};
  }
  return found->second;
}

void Allocator::make_offer(Seat& seat, Listener& listener) {
  seat.offer = Offer{.listener = &listener};
  listener.last_turn = ++last_turn_;
  listener.queued.emplace_hint(listener.queued.end(), seat.id, &seat);
  send_queued(listener);
}

void Allocator::propose_move(Seat& seat, Listener& successor) {
  seat.rebalancing = true;
  ++seat.owner->leaving;
  make_offer(seat, successor);
}

// An offer's time starts when it is sent, so a listener is not sent more than it can answer.
void Allocator::send_queued(Listener& listener) {
  while (!listener.queued.empty() && listener.offered.size() < parts_.settings.max_offers) {
    Seat& seat = *listener.queued.begin()->second;
    listener.offered.insert(listener.queued.extract(listener.queued.begin()));
    Offer& offer = seat.offer.value();
    offer.stage = Offer::Stage::sent;
    offer.id = last_offer_ = next_id(last_offer_);
    offer.answers_before = listener.answers;
    open_offers_.emplace(offer.id, &seat);
    start_timer(seat, now() + parts_.settings.offer_timeout);
    parts_.notices.offer(seat, offer);
  }
}

void Allocator::close_offer(Seat& seat) {
  detach(seat, seat.offer.value());
  seat.offer.reset();
  if (std::exchange(seat.rebalancing, false)) --seat.owner->leaving;
}

// Takes the offer off its listener's books.
void Allocator::detach(Seat& seat, Offer& offer) {
  Listener* listener = std::exchange(offer.listener, nullptr);
  if (listener == nullptr) return;
  if (offer.stage == Offer::Stage::queued) {
    listener->queued.erase(seat.id);
  } else {
    open_offers_.erase(offer.id);
    seat.timer.reset();
    listener->offered.erase(seat.id);
    send_queued(*listener);
  }
  on_room_made(*listener);
  if (offer.stage == Offer::Stage::claimed && !listener->session.held.empty()) {
    parts_.agenda.defer(
        [&realm = parts_.realm, id = listener->session.id] { realm.retry_held(id); });
  }
}

void Allocator::withdraw(Seat& seat) {
  if (!seat.offer) return;
  if (!seat.is_claimed()) {
    close_offer(seat);
    return review_soon(seat);
  }
  // The seat stays claimed, because the ledger is still to answer.
  if (const auto call = std::exchange(seat.offer->accept_call, std::nullopt)) {
    call->refuse({kOfferExpired, "the offer was withdrawn"});
  }
  detach(seat, *seat.offer);
}

void Allocator::withdraw_queued(Listener& listener) {
  while (!listener.queued.empty()) withdraw(*listener.queued.begin()->second);
}

void Allocator::withdraw_all(Listener& listener) {
  withdraw_queued(listener);
  while (!listener.offered.empty()) withdraw(*listener.offered.begin()->second);
}

void Allocator::pass(Seat& seat, Instant until) {
  const Listener& listener = *seat.offer.value().listener;
  std::erase_if(seat.passes, [&](const Pass& earlier) { return earlier.listener == listener.id; });
  seat.passes.push_back({listener.id, listener.times_ready, until});
  close_offer(seat);
}

void Allocator::expire(Seat& seat, const Offer& offer) {
  Listener& listener = *offer.listener;
  const Instant until = now() + parts_.settings.rediscover;
  // What is queued behind a listener that answers nothing would otherwise wait its turn to expire.
  while (listener.answers == offer.answers_before && !listener.queued.empty()) {
    Seat& behind = *listener.queued.begin()->second;
    pass(behind, until);
    review_soon(behind);
  }
  pass(seat, until);
}

void Allocator::reject_as_busy(Seat& seat, std::optional<Duration> retry) {
  constexpr Duration kSoonest = std::chrono::milliseconds{1};
  ++seat.offer.value().listener->answers;
  pass(seat, now() + std::max(retry.value_or(parts_.settings.rediscover), kSoonest));
  review(seat);
}

void Allocator::reject_as_unsupported(Seat& seat) {
  Listener& listener = *seat.offer.value().listener;
  ++listener.answers;
  // Rather with the listener than with the seat, which may outlast any number of listeners.
  if (listener.unsupported.size() < kMaxUnsupported) {
    listener.unsupported.insert(seat.topic.name);
    close_offer(seat);
  } else {
    pass(seat, Instant::max());
  }
  review(seat);
}

void Allocator::accept(Seat& seat, const Reply& reply) {
  Offer& offer = seat.offer.value();
  ++offer.listener->answers;
  offer.stage = Offer::Stage::claimed;
  offer.accept_call = reply;
  open_offers_.erase(offer.id);
  seat.timer.reset();
  // A claimed seat is never destroyed.
  parts_.ledger.claim(
      {seat.topic.name, seat.group, offer.listener->session.id, offer.listener->id, offer.id,
       seat.owner != nullptr ? seat.epoch : Epoch{}, reason_for_handover(seat)},
      [this, &seat](std::optional<Epoch> epoch) { on_verdict(seat, epoch); });
}

void Allocator::on_verdict(Seat& seat, std::optional<Epoch> epoch) {
  const Offer offer = seat.offer.value();
  if (epoch && seat.owner != nullptr) disown(seat, reason_for_handover(seat));
  if (!offer.accept_call) {
    if (epoch) parts_.ledger.release(seat.topic.name, seat.group, *epoch, Ending::given_up);
    close_offer(seat);
  } else if (epoch) {
    install(seat, *offer.listener, *epoch);
    offer.accept_call->result(*epoch);
    close_offer(seat);
    parts_.notices.owner_changed(seat);
  } else {
    offer.accept_call->refuse({kOfferExpired, "another provider claimed the topic first"});
    pass(seat, now() + parts_.settings.rediscover);
  }
  review(seat);
}

}  // namespace spillway::realm::listen
