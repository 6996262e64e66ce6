// Remembers which states were lost, so that their clients can be told when they return. Owned by
// the realm's thread.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/timers.hpp"
#include "resume/key.hpp"
#include "resume/settings.hpp"

namespace spillway::resume {

// The values are part of the stored format.
enum class Loss : std::uint8_t { expired, restart };

// The reason of its gap notice.
constexpr std::string_view name_of(Loss loss) {
  return loss == Loss::expired ? "expired" : "restart";
}

class LostStates {
 public:
  LostStates(const Timers& timers, const Settings& settings)
      : timers_(timers), settings_(settings) {}

  void add(const Key& key, Loss loss);
  void erase(const Key& key);
  // States may have been lost without a trace. For one window, every unknown key counts as lost.
  void suspect_all();
  // Returns the key's loss, if there is one, and forgets it.
  std::optional<Loss> take(const Key& key);
  bool empty();

  // For another node or the next run: all that is known, or one key's loss.
  std::string encode();
  static std::string encode(const Key& key, Loss loss);
  // Returns false if the bytes are damaged.
  bool merge(std::string_view encoded);

 private:
  using ByDeadline = std::multimap<Instant, Key>;
  struct Entry {
    Loss loss;
    ByDeadline::iterator deadline;
  };

  void add_until(const Key& key, Loss loss, Instant deadline);
  void forget_oldest();

  const Timers& timers_;
  const Settings& settings_;
  std::map<Key, Entry> entries_;
  ByDeadline by_deadline_;
  Instant suspect_until_;
};

}  // namespace spillway::resume
