// TopicAllocator's handling of owners, and of parked assignments.
#include "listen/topic_allocator.hpp"

namespace spillway::listen {

void TopicAllocator::review(Assignment& assignment) {
  assignment.unlink();
  if (assignment.is_claimed()) return;  // on_claim_decided() reviews it
  unpark(assignment);
  if (assignment.offer &&
      !(is_wanted(assignment) && is_eligible(*assignment.offer->listener, assignment)))
    close_offer(assignment);
  if (assignment.owner != nullptr) review_owner(assignment);
  if (assignment.offer || (assignment.owner != nullptr && !assignment.owner->stopping)) return;
  if (!is_wanted(assignment) || assignment.pools.empty())
    return deps_.demand_index.remove_if_unused(assignment);

  if (ProviderListener* listener = deps_.selector.next_for(assignment))
    return make_offer(assignment, *listener);
  if (assignment.owner != nullptr) end_ownership(assignment, EndReason::drain);
  park(assignment);
}

void TopicAllocator::review_owner(Assignment& assignment) {
  if (!assignment.owner->session.may(realm::Action::publish, assignment.topic.name)) {
    end_ownership(assignment, EndReason::not_authorized);
  } else if (is_wanted(assignment)) {
    if (std::exchange(assignment.lingering, false)) assignment.timer.reset();
  } else if (deps_.settings.linger == Duration::zero() || assignment.owner->stopping) {
    end_ownership(assignment, EndReason::unwanted);
  } else if (!std::exchange(assignment.lingering, true)) {
    start_timer(assignment, now() + deps_.settings.linger);
  }
}

void TopicAllocator::review_soon(Assignment& assignment) {
  if (!assignment.is_linked()) to_review_.push_back(assignment);
  if (std::exchange(reviewing_, true)) return;
  deps_.task_queue.add([this](WorkUnits& /*budget*/) {
    if (!to_review_.empty()) review(to_review_.front());
    reviewing_ = !to_review_.empty();
    return reviewing_;
  });
}

void TopicAllocator::review_soon(const Assignments& assignments) {
  for (const auto& [id, assignment] : assignments) review_soon(*assignment);
}

void TopicAllocator::revoke(Assignment& assignment, EndReason why) {
  end_ownership(assignment, why);
  review_soon(assignment);
}

void TopicAllocator::revoke_all(ProviderListener& listener, EndReason why) {
  withdraw_all(listener);
  while (!listener.owned.empty()) revoke(*listener.owned.begin()->second, why);
}

void TopicAllocator::end_ownership(Assignment& assignment, EndReason why) {
  ProviderListener& owner = *std::exchange(assignment.owner, nullptr);
  owner.owned.erase(assignment.id);
  --counts_.owned;
  if (std::exchange(assignment.rebalancing, false)) --owner.leaving;
  if (std::exchange(assignment.lingering, false)) assignment.timer.reset();
  deps_.arbiter.release(assignment.topic.name, assignment.group, assignment.epoch, why);
  deps_.events.revoke(owner, assignment.topic, why);
  // In a handover only the new owner is published, because the topic is never without one.
  const bool is_handover = assignment.is_claimed() &&
                           (why == EndReason::drain || why == EndReason::rebalance) &&
                           assignment.offer->listener != nullptr;
  if (!is_handover) deps_.events.owner_changed(assignment);
  on_capacity_freed(owner);
  if (owner.stopping && owner.owned.empty()) on_drained_(owner);
}

void TopicAllocator::set_owner(Assignment& assignment, ProviderListener& listener, Epoch epoch) {
  assignment.owner = &listener;
  assignment.epoch = epoch;
  ++counts_.owned;
  ++counts_.assignments;
  assignment.released_by = {};
  std::erase_if(assignment.backoffs,
                [](const OfferBackoff& backoff) { return backoff.until != Instant::max(); });
  listener.owned.emplace_hint(listener.owned.end(), assignment.id, &assignment);
}

void TopicAllocator::restore_owner(Assignment& assignment, ProviderListener& listener,
                                   Epoch epoch) {
  set_owner(assignment, listener, epoch);
  review_soon(assignment);
}

void TopicAllocator::park(Assignment& assignment) {
  if (!std::exchange(assignment.parked, true)) ++counts_.parked;
  const auto could_take_it = [&](const ProviderListener* one) {
    return is_candidate(*one, assignment);
  };
  for (ListenerPool* pool : assignment.pools) {
    pool->parked.emplace(assignment.id, &assignment);
    if (std::ranges::any_of(pool->listeners, could_take_it))
      pool->starved.emplace(assignment.id, &assignment);
  }
  const auto soonest = std::ranges::min_element(assignment.backoffs, {}, &OfferBackoff::until);
  if (soonest != assignment.backoffs.end() && soonest->until != Instant::max()) {
    start_timer(assignment, soonest->until);
  }
}

void TopicAllocator::unpark(Assignment& assignment) {
  if (!std::exchange(assignment.parked, false)) return;
  --counts_.parked;
  assignment.timer.reset();
  for (ListenerPool* pool : assignment.pools) {
    pool->parked.erase(assignment.id);
    pool->starved.erase(assignment.id);
  }
}

void TopicAllocator::start_timer(Assignment& assignment, Instant deadline) {
  assignment.timer.emplace(deps_.realm.timers(), [this, &assignment] { on_timer(assignment); })
      .start_at(deadline);
}

void TopicAllocator::on_timer(Assignment& assignment) {
  if (assignment.offer) {
    expire(assignment, *assignment.offer);
  } else if (std::exchange(assignment.lingering, false)) {
    if (!is_wanted(assignment)) end_ownership(assignment, EndReason::unwanted);
  } else {
    begin_round(assignment);
  }
  review_soon(assignment);
}

void TopicAllocator::begin_round(Assignment& assignment) const {
  std::erase_if(assignment.backoffs,
                [lapsed = now()](const OfferBackoff& backoff) { return backoff.until <= lapsed; });
}

// Assignments can be waiting for this listener only if it was full until now.
void TopicAllocator::on_capacity_freed(ProviderListener& listener) {
  if (listener.options.capacity == listener.committed_count() + 1) offer_starved(listener);
}

void TopicAllocator::offer_parked(ProviderListener& listener) {
  start_pass(listener, &ProviderListener::parked_cursor, &ListenerPool::parked);
}

void TopicAllocator::offer_starved(ProviderListener& listener) {
  start_pass(listener, &ProviderListener::starved_cursor, &ListenerPool::starved);
}

void TopicAllocator::start_pass(ProviderListener& listener,
                                RoundRobinCursor ProviderListener::*cursor,
                                Assignments ListenerPool::*assignments) {
  if ((listener.pool.*assignments).empty()) return;
  const bool has_task = (listener.*cursor).running();
  (listener.*cursor).start();
  if (has_task) return;
  deps_.task_queue.add(
      [this, weak = listener.weak_from_this(), cursor, assignments](WorkUnits& /*budget*/) {
        const auto alive = weak.lock();
        if (!alive) return false;
        // A pass over the parked assignments continues even if the listener is unavailable, because
        // that pass is what marks them as starved.
        const bool cannot_offer = assignments == &ListenerPool::starved && !alive->is_available();
        Assignment* assignment =
            cannot_offer ? nullptr : ((*alive).*cursor).next(alive->pool.*assignments);
        if (assignment == nullptr) {
          ((*alive).*cursor).stop();
          return false;
        }
        review(*assignment);
        return true;
      });
}

}  // namespace spillway::listen
