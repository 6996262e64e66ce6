// Makes one session's calls about one follow or one queue take effect in the order that it made
// them, whichever the store answers first. Owned by the realm's thread.
#pragma once

#include <compare>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "streams/request_limiter.hpp"

namespace spillway::streams {

// A follow, or a place in a queue.
struct ReaderKey {
  SessionId session{};
  std::string stream;
  std::string name;  // the follow's label, or the queue's name

  // NOLINTNEXTLINE(modernize-use-nullptr): it sees the 0 that the comparison is made with.
  auto operator<=>(const ReaderKey&) const = default;
};

class CallOrder {
 public:
  using Effect = std::function<void()>;
  // Must be called once, from a store's callback. It runs the effect after those of earlier calls.
  using Turn = std::function<void(Effect)>;

  explicit CallOrder(RequestLimiter& limiter) : limiter_(limiter) {}

  // For a call that asks the store. It counts as one of the session's calls until it takes effect.
  Turn reserve(const ReaderKey& key);
  // For a call that does not. The effect runs at once if no earlier call is pending.
  void run(const ReaderKey& key, Effect effect);

 private:
  void run_ready(const ReaderKey& key);

  RequestLimiter& limiter_;
  std::map<ReaderKey, std::list<Effect>> pending_;  // an effect is empty until the store answers
};

}  // namespace spillway::streams
