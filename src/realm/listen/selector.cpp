#include "realm/listen/selector.hpp"

#include <stdexcept>

#include "policy/log.hpp"

namespace spillway::realm::listen {

bool suits(const Listener& listener, const Seat& seat) {
  const Session& session = listener.session;
  const Topic& topic = seat.topic;
  if (listener.stopping || session.state != Session::State::joined) return false;
  const bool has_audience = topic.subscribers() > 0 && !topic.has_only_subscriber(session);
  return (has_audience || listener.terms.standing) && session.may(Action::publish, topic.name);
}

bool is_yet_to_ask(const Listener& listener, const Seat& seat) {
  const auto is_its_own = [&](const Pass& pass) {
    return pass.listener == listener.id && pass.times_ready == listener.times_ready;
  };
  return &listener != seat.owner && std::ranges::none_of(seat.passes, is_its_own) &&
         !listener.unsupported.contains(seat.topic.name) && suits(listener, seat);
}

Listener* Selector::next_for(const Seat& seat) {
  gather(seat);
  if (listeners_.size() > 1) {
    std::erase_if(listeners_, [&](const Listener* one) { return one->id == seat.released_by; });
  }
  return listeners_.empty() ? nullptr : ask_scheduler(seat);
}

Listener* Selector::successor_for(const Seat& seat) {
  gather(seat);
  if (listeners_.empty()) return nullptr;
  if (has_affinity()) {
    listeners_.push_back(seat.owner);
    Listener* chosen = ask_scheduler(seat);
    return chosen == seat.owner ? nullptr : chosen;
  }
  Listener* poorest =
      *std::ranges::min_element(listeners_, {}, [](const Listener* one) { return prospect(*one); });
  return prospect(*poorest) + 1 < prospect(*seat.owner) ? poorest : nullptr;
}

void Selector::gather(const Seat& seat) {
  listeners_.clear();
  for (const Pool* pool : seat.pools) {
    for (Listener* listener : pool->listeners) {
      if (listener->is_available() && is_yet_to_ask(*listener, seat)) {
        listeners_.push_back(listener);
      }
    }
  }
}

// The scheduler may be the host's, and a fault in it must not leave a topic without an owner.
Listener* Selector::ask_scheduler(const Seat& seat) {
  std::ranges::sort(listeners_, {}, &Listener::id);
  candidates_.clear();
  for (const Listener* listener : listeners_) {
    candidates_.push_back({.listener = number(listener->id),
                           .session = number(listener->session.id),
                           .authid = listener->session.identity.authid,
                           .topics = listener->commitments(),
                           .capacity = listener->terms.capacity,
                           .load = listener->load,
                           .last_turn = listener->last_turn});
  }
  const Topic& topic = seat.topic;
  try {
    return listeners_.at(scheduler_->choose(
        {topic.name, seat.group, topic.subscribers(), topic.origin}, candidates_));
  } catch (const std::exception& error) {
    if (!std::exchange(has_failed_, true)) {
      spdlog::error("the scheduler failed on {}; where it fails, the oldest listener is asked: {}",
                    quote(topic.name), quote(error.what()));
    }
    return listeners_.front();
  }
}

}  // namespace spillway::realm::listen
