#include "listen/listener_selector.hpp"

#include "base/log.hpp"

namespace spillway::listen {

bool is_eligible(const ProviderListener& listener, const Assignment& assignment) {
  const realm::Session& session = listener.session;
  const Topic& topic = assignment.topic;
  if (listener.stopping || session.state != realm::Session::State::joined) return false;
  const bool has_demand = topic.subscribers() > 0 && !topic.has_only_subscriber(session);
  return (has_demand || listener.options.standing) &&
         session.may(realm::Action::publish, topic.name);
}

bool is_candidate(const ProviderListener& listener, const Assignment& assignment) {
  const auto is_its_own = [&](const OfferBackoff& backoff) {
    return backoff.listener == listener.id && backoff.times_ready == listener.times_ready;
  };
  return &listener != assignment.owner && std::ranges::none_of(assignment.backoffs, is_its_own) &&
         !listener.unsupported.contains(assignment.topic.name) && is_eligible(listener, assignment);
}

ProviderListener* ListenerSelector::next_for(const Assignment& assignment) {
  gather(assignment);
  if (listeners_.size() > 1) {
    std::erase_if(listeners_,
                  [&](const ProviderListener* one) { return one->id == assignment.released_by; });
  }
  return listeners_.empty() ? nullptr : ask_scheduler(assignment);
}

ProviderListener* ListenerSelector::successor_for(const Assignment& assignment) {
  gather(assignment);
  if (listeners_.empty()) return nullptr;
  if (has_affinity()) {
    listeners_.push_back(assignment.owner);
    ProviderListener* chosen = ask_scheduler(assignment);
    return chosen == assignment.owner ? nullptr : chosen;
  }
  ProviderListener* least_loaded = *std::ranges::min_element(
      listeners_, {}, [](const ProviderListener* one) { return projected_count(*one); });
  return projected_count(*least_loaded) + 1 < projected_count(*assignment.owner) ? least_loaded
                                                                                 : nullptr;
}

void ListenerSelector::gather(const Assignment& assignment) {
  listeners_.clear();
  for (const ListenerPool* pool : assignment.pools) {
    for (ProviderListener* listener : pool->listeners) {
      if (listener->is_available() && is_candidate(*listener, assignment)) {
        listeners_.push_back(listener);
      }
    }
  }
}

// The scheduler may be the embedding program's. If it throws or returns a bad index, the topic must
// still get an owner.
ProviderListener* ListenerSelector::ask_scheduler(const Assignment& assignment) {
  std::ranges::sort(listeners_, {}, &ProviderListener::id);
  candidates_.clear();
  for (const ProviderListener* listener : listeners_) {
    candidates_.push_back({.listener = number(listener->id),
                           .session = number(listener->session.id),
                           .authid = listener->session.identity.authid,
                           .topics = listener->committed_count(),
                           .capacity = listener->options.capacity,
                           .load = listener->load,
                           .last_turn = listener->last_turn});
  }
  const Topic& topic = assignment.topic;
  try {
    return listeners_.at(scheduler_->choose(
        {topic.name, assignment.group, topic.subscribers(), topic.origin}, candidates_));
  } catch (const std::exception& error) {
    if (!std::exchange(has_failed_, true)) {
      spdlog::error("the scheduler failed on {}; where it fails, the oldest listener is asked: {}",
                    quote(topic.name), quote(error.what()));
    }
    return listeners_.front();
  }
}

}  // namespace spillway::listen
