// Delivers results in the order that their slots were reserved, whatever order they arrive in, and
// never from inside one of its methods. Owned by the realm's thread, and must outlive the callbacks
// that reserve() returns.
#pragma once

#include <deque>
#include <memory>

#include "base/timers.hpp"
#include "cluster/store/aliases.hpp"

namespace spillway::cluster::jetstore {

class ResponseSequencer {
 public:
  explicit ResponseSequencer(Timers& timers) : deliver_timer_(timers, [this] { deliver(); }) {}

  bool empty() const { return slots_.empty(); }
  std::size_t bytes() const { return bytes_; }

  // The returned callback must be called once. `bytes` counts in bytes() until the result is
  // delivered.
  template <class T>
  Callback<T> reserve(Callback<T> callback, std::size_t bytes = 0) {
    Slot& slot = slots_.emplace_back(Slot{kSlotBytes + bytes});
    bytes_ += slot.bytes;
    return
        [this, &slot, to = std::make_shared<Callback<T>>(std::move(callback))](Expected<T> result) {
          slot.deliver = [to = std::move(*to), result = std::move(result)]() mutable {
            to(std::move(result));
          };
          if (&slot == &slots_.front()) deliver_timer_.start({});
        };
  }

  void then(std::function<void()> action) {
    reserve(Done([action = std::move(action)](const auto& /*done*/) { action(); }))(kDone);
  }

  // From now on, results are dropped.
  void mute() { muted_ = true; }

 private:
  static constexpr std::size_t kSlotBytes = 256;

  struct Slot {
    std::size_t bytes;
    std::function<void()> deliver;  // empty until the result has arrived
  };

  void deliver() {
    while (!slots_.empty() && slots_.front().deliver) {
      const Slot slot = std::move(slots_.front());
      slots_.pop_front();
      bytes_ -= slot.bytes;
      if (!muted_) slot.deliver();
    }
  }

  std::deque<Slot> slots_;
  std::size_t bytes_ = 0;
  bool muted_ = false;
  Timer deliver_timer_;
};

}  // namespace spillway::cluster::jetstore
