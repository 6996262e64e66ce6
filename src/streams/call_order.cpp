#include "streams/call_order.hpp"

#include <utility>

namespace spillway::streams {

CallOrder::Turn CallOrder::reserve(const ReaderKey& key) {
  limiter_.begin_call(key.session);
  return [this, key, &slot = pending_[key].emplace_back()](Effect effect) {
    slot = std::move(effect);
    run_ready(key);
  };
}

void CallOrder::run(const ReaderKey& key, Effect effect) {
  const auto earlier = pending_.find(key);
  if (earlier == pending_.end()) return effect();
  limiter_.begin_call(key.session);
  earlier->second.push_back(std::move(effect));
}

// Ending a call may run the session's deferred messages, so the key is looked up each time.
void CallOrder::run_ready(const ReaderKey& key) {
  for (auto calls = pending_.find(key); calls != pending_.end() && calls->second.front();
       calls = pending_.find(key)) {
    const Effect effect = std::move(calls->second.front());
    calls->second.pop_front();
    if (calls->second.empty()) pending_.erase(calls);
    effect();
    limiter_.end_call(key.session);
  }
}

}  // namespace spillway::streams
