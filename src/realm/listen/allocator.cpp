// A seat's ownership, and what it waits for while it has none.
#include "realm/listen/allocator.hpp"

namespace spillway::realm::listen {

void Allocator::review(Seat& seat) {
  seat.unlink();
  if (seat.is_claimed()) return;  // the verdict brings it back here
  unpark(seat);
  if (seat.offer && !(is_wanted(seat) && suits(*seat.offer->listener, seat))) close_offer(seat);
  if (seat.owner != nullptr) review_owner(seat);
  if (seat.offer || (seat.owner != nullptr && !seat.owner->stopping)) return;
  if (!is_wanted(seat) || seat.pools.empty()) return parts_.directory.tidy(seat);

  if (Listener* listener = parts_.selector.next_for(seat)) return make_offer(seat, *listener);
  if (seat.owner != nullptr) disown(seat, Ending::drain);
  park(seat);
}

void Allocator::review_owner(Seat& seat) {
  if (!seat.owner->session.may(Action::publish, seat.topic.name)) {
    disown(seat, Ending::not_authorized);
  } else if (is_wanted(seat)) {
    if (std::exchange(seat.lingering, false)) seat.timer.reset();
  } else if (parts_.settings.linger == Duration::zero() || seat.owner->stopping) {
    disown(seat, Ending::unwanted);
  } else if (!std::exchange(seat.lingering, true)) {
    start_timer(seat, now() + parts_.settings.linger);
  }
}

void Allocator::review_soon(Seat& seat) {
  if (!seat.is_linked()) to_review_.push_back(seat);
  if (std::exchange(reviewing_, true)) return;
  parts_.agenda.add([this](Effort& /*budget*/) {
    if (!to_review_.empty()) review(to_review_.front());
    reviewing_ = !to_review_.empty();
    return reviewing_;
  });
}

void Allocator::review_soon(const Seats& seats) {
  for (const auto& [id, seat] : seats) review_soon(*seat);
}

void Allocator::revoke(Seat& seat, Ending why) {
  disown(seat, why);
  review_soon(seat);
}

void Allocator::revoke_all(Listener& listener, Ending why) {
  while (!listener.owned.empty()) revoke(*listener.owned.begin()->second, why);
}

void Allocator::disown(Seat& seat, Ending why) {
  Listener& owner = *std::exchange(seat.owner, nullptr);
  owner.owned.erase(seat.id);
  --counts_.owned;
  if (std::exchange(seat.rebalancing, false)) --owner.leaving;
  if (std::exchange(seat.lingering, false)) seat.timer.reset();
  parts_.ledger.release(seat.topic.name, seat.group, seat.epoch, why);
  parts_.notices.revoke(owner, seat.topic, why);
  // A handover leaves no moment without an owner to report.
  const bool is_handover = seat.is_claimed() &&
                           (why == Ending::drain || why == Ending::rebalance) &&
                           seat.offer->listener != nullptr;
  if (!is_handover) parts_.notices.owner_changed(seat);
  on_room_made(owner);
  if (owner.stopping && owner.owned.empty()) on_drained_(owner);
}

void Allocator::install(Seat& seat, Listener& listener, Epoch epoch) {
  seat.owner = &listener;
  seat.epoch = epoch;
  ++counts_.owned;
  ++counts_.assignments;
  seat.released_by = {};
  std::erase_if(seat.passes, [](const Pass& pass) { return pass.until != Instant::max(); });
  listener.owned.emplace_hint(listener.owned.end(), seat.id, &seat);
}

void Allocator::reinstate(Seat& seat, Listener& listener, Epoch epoch) {
  install(seat, listener, epoch);
  review_soon(seat);
}

void Allocator::park(Seat& seat) {
  if (!std::exchange(seat.parked, true)) ++counts_.parked;
  const auto is_held_up = [&](const Listener* one) { return is_yet_to_ask(*one, seat); };
  for (Pool* pool : seat.pools) {
    pool->parked.emplace(seat.id, &seat);
    if (std::ranges::any_of(pool->listeners, is_held_up)) pool->starved.emplace(seat.id, &seat);
  }
  const auto soonest = std::ranges::min_element(seat.passes, {}, &Pass::until);
  if (soonest != seat.passes.end() && soonest->until != Instant::max()) {
    start_timer(seat, soonest->until);
  }
}

void Allocator::unpark(Seat& seat) {
  if (!std::exchange(seat.parked, false)) return;
  --counts_.parked;
  seat.timer.reset();
  for (Pool* pool : seat.pools) {
    pool->parked.erase(seat.id);
    pool->starved.erase(seat.id);
  }
}

void Allocator::start_timer(Seat& seat, Instant deadline) {
  seat.timer.emplace(parts_.realm.timers(), [this, &seat] { on_timer(seat); }).start_at(deadline);
}

void Allocator::on_timer(Seat& seat) {
  if (seat.offer) {
    expire(seat, *seat.offer);
  } else if (std::exchange(seat.lingering, false)) {
    if (!is_wanted(seat)) disown(seat, Ending::unwanted);
  } else {
    begin_round(seat);
  }
  review_soon(seat);
}

void Allocator::begin_round(Seat& seat) const {
  std::erase_if(seat.passes, [lapsed = now()](const Pass& pass) { return pass.until <= lapsed; });
}

// Only a listener that was full until now can have kept a seat waiting.
void Allocator::on_room_made(Listener& listener) {
  if (listener.terms.capacity == listener.commitments() + 1) offer_starved(listener);
}

void Allocator::offer_parked(Listener& listener) {
  start_lap(listener, &Listener::parked_lap, &Pool::parked);
}

void Allocator::offer_starved(Listener& listener) {
  start_lap(listener, &Listener::starved_lap, &Pool::starved);
}

void Allocator::start_lap(Listener& listener, Lap Listener::*lap, Seats Pool::*seats) {
  if ((listener.pool.*seats).empty()) return;
  const bool has_job = (listener.*lap).running();
  (listener.*lap).start();
  if (has_job) return;
  parts_.agenda.add([this, weak = listener.weak_from_this(), lap, seats](Effort& /*budget*/) {
    const auto alive = weak.lock();
    if (!alive) return false;
    // A lap of the parked goes on regardless, because it is what marks them as starved.
    const bool is_futile = seats == &Pool::starved && !alive->is_available();
    Seat* seat = is_futile ? nullptr : ((*alive).*lap).next(alive->pool.*seats);
    if (seat == nullptr) {
      ((*alive).*lap).stop();
      return false;
    }
    review(*seat);
    return true;
  });
}

}  // namespace spillway::realm::listen
