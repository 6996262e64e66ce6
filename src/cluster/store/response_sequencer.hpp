// Delivers the results of one lane in the order that their slots were reserved, whatever order they
// arrive in, and never from inside one of its methods. No lane waits for another. Owned by the
// realm's thread, and must outlive the callbacks that reserve() returns.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/timers.hpp"
#include "cluster/store/aliases.hpp"

namespace spillway::cluster::jetstore {

// Names the requests that keep their order among themselves.
using Lane = std::string;

inline Lane lane_of_appends(const std::string& stream) { return "a" + stream; }
inline Lane lane_of(const QueueName& name) { return "q" + name.stream + '\0' + name.queue; }
inline Lane lane_of_schedules() { return "s"; }

class ResponseSequencer {
 public:
  explicit ResponseSequencer(Timers& timers) : deliver_timer_(timers, [this] { deliver(); }) {}

  bool empty() const { return bytes_ == 0; }
  std::size_t bytes() const { return bytes_; }

  // The returned callback must be called once. `bytes` counts in bytes() until the result is
  // delivered.
  template <class T>
  Callback<T> reserve(const Lane& lane, Callback<T> callback, std::size_t bytes = 0) {
    const auto [place, slot] = add_slot(lane, bytes);
    return [this, place = place, slot = slot,
            to = std::make_shared<Callback<T>>(std::move(callback))](Expected<T> result) {
      slot->deliver = [to = std::move(*to), result = std::move(result)]() mutable {
        to(std::move(result));
      };
      if (slot == &place->second.slots.front()) wake(place->first);
    };
  }
  // The same for a result that has no order with any other.
  template <class T>
  Callback<T> reserve_unordered(Callback<T> callback) {
    return reserve("u" + std::to_string(++unordered_), std::move(callback));
  }

  // Runs `action` after the lane's earlier results.
  void then(const Lane& lane, std::function<void()> action);
  // Runs `action` after the earlier results of all lanes. Later results do not wait for it.
  void after_all(std::function<void()> action);

  // Delivers nothing more of the lane until resume().
  void pause(const Lane& lane) { lanes_[lane].is_paused = true; }
  void resume(const Lane& lane);

  // From now on, results are dropped.
  void mute() { muted_ = true; }

 private:
  // The slots that were reserved between two calls of after_all().
  struct Group {
    std::size_t undelivered = 0;
    std::function<void()> action;
  };
  struct Slot {
    std::size_t bytes;
    Group* group;
    std::function<void()> deliver;  // empty until the result has arrived
  };
  struct Waiting {
    std::list<Slot> slots;
    bool is_paused = false;
  };
  using Lanes = std::map<Lane, Waiting>;

  std::pair<Lanes::iterator, Slot*> add_slot(const Lane& lane, std::size_t bytes);
  void wake(const Lane& lane);
  void deliver();
  bool deliver_next(const Lane& lane);
  void end_groups();

  Lanes lanes_;
  std::deque<Lane> woken_;
  std::deque<Group> groups_ = std::deque<Group>(1);  // the last has no action yet
  std::size_t bytes_ = 0;
  std::uint64_t unordered_ = 0;
  bool muted_ = false;
  Timer deliver_timer_;
};

}  // namespace spillway::cluster::jetstore
