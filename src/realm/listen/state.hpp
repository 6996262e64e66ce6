// The records of provider listen: who listens, what is wanted, and who has it. They belong to the
// realm's thread.
#pragma once

#include <algorithm>
#include <boost/intrusive/list_hook.hpp>
#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "policy/timers.hpp"
#include "realm/broker.hpp"
#include "realm/listen/ledger.hpp"
#include "realm/listen/pattern.hpp"
#include "realm/procedure_table.hpp"

namespace spillway::realm::listen {

enum class SeatId : std::uint64_t {};

struct Listener;
struct Seat;
struct Topic;

// Ordered, so that a walk can pause and go on whatever has changed meanwhile.
using Seats = std::map<SeatId, Seat*>;

// The listeners that share a pattern and a group, so that a topic is matched once for all of them.
struct Pool {
  Pool(Pattern shared_pattern, std::string shared_group)
      : pattern(std::move(shared_pattern)), group(std::move(shared_group)) {}

  const Pattern pattern;
  const std::string group;
  std::vector<Listener*> listeners;
  std::size_t standing = 0;  // of those
  Seats seats;
  Seats parked;   // wanted, with nobody left to ask
  Seats starved;  // parked, and one of these listeners would be asked if it were available
  std::optional<SubscriptionId> scanned_to;  // while later subscriptions are yet to be matched
};

// One lap of a set that changes on the way. It starts where the last one stopped, so that laps
// which are cut short do not keep visiting the same seats.
class Lap {
 public:
  bool running() const { return running_; }
  void start() {
    finish_ = position_;
    wrapped_ = false;
    running_ = true;
  }
  void stop() { running_ = false; }

  // Null at the end.
  Seat* next(const Seats& seats) {
    auto found = seats.upper_bound(position_);
    if (found == seats.end() && !std::exchange(wrapped_, true)) found = seats.begin();
    if (found == seats.end() || (wrapped_ && found->first > finish_)) return nullptr;
    position_ = found->first;
    return found->second;
  }

 private:
  SeatId position_{};
  SeatId finish_{};
  bool wrapped_ = false;
  bool running_ = false;
};

struct Terms {
  std::optional<std::chrono::milliseconds> heartbeat;
  std::optional<std::size_t> capacity;
  bool standing = false;
};

struct Listener : std::enable_shared_from_this<Listener> {
  Listener(ListenerId own_id, Session& own_session, Pool& own_pool, const Terms& own_terms)
      : id(own_id), session(own_session), pool(own_pool), terms(own_terms) {}

  std::size_t commitments() const { return owned.size() + offered.size() + queued.size(); }
  bool is_full() const { return terms.capacity && commitments() >= *terms.capacity; }
  // Whether it can be asked for another topic now.
  bool is_available() const { return !silent && !session.slow && !is_full(); }

  const ListenerId id;
  Session& session;
  Pool& pool;
  const Terms terms;

  std::optional<Timer> pulse;
  bool silent = false;  // it has missed its heartbeat
  double load = 0;
  bool stopping = false;
  std::vector<Reply> drain_calls;

  Seats owned;
  Seats offered;            // sent, and not yet decided
  Seats queued;             // chosen for it, and waiting for it to answer earlier offers
  std::size_t leaving = 0;  // of `owned`, on offer to others in a rebalance
  std::uint64_t last_turn = 0;
  std::uint64_t answers = 0;
  std::uint64_t fenced = 0;  // publications that were refused

  std::uint64_t times_ready = 0;
  std::unordered_set<std::string> unsupported;  // outlasts the seats, which go with their demand
  Lap parked_lap;
  Lap starved_lap;
};

struct Offer {
  enum class Stage : std::uint8_t { queued, sent, claimed };

  Listener* listener = nullptr;  // null once it has lost a claim that is still to be decided
  Stage stage = Stage::queued;
  OfferId id{};
  std::uint64_t answers_before = 0;  // the listener's, when this was sent
  std::optional<Reply> accept_call;
};

// A listener that has been asked for a seat, and is not to be asked again yet.
struct Pass {
  ListenerId listener{};
  std::uint64_t times_ready = 0;
  Instant until;  // Instant::max() for what the listener's `unsupported` has no room for
};

// One topic in one group: the thing that has an owner. It is linked while it awaits a review.
struct Seat
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  Seat(SeatId own_id, Topic& own_topic, std::string own_group)
      : id(own_id), topic(own_topic), group(std::move(own_group)) {}

  bool is_standing() const {
    return std::ranges::any_of(pools, [](const Pool* pool) { return pool->standing > 0; });
  }
  bool is_claimed() const { return offer && offer->stage == Offer::Stage::claimed; }

  const SeatId id;
  Topic& topic;
  const std::string group;
  std::vector<Pool*> pools;

  Listener* owner = nullptr;
  Epoch epoch{};
  std::optional<Offer> offer;  // beside an owner, it is a handover
  std::vector<Pass> passes;
  ListenerId released_by{};  // which is asked last
  bool parked = false;
  bool lingering = false;
  bool rebalancing = false;
  std::optional<Timer> timer;  // for whichever applies: a sent offer, lingering, or being parked
};

struct Topic {
  std::size_t subscribers() const {
    return subscription == nullptr ? 0 : subscription->subscribers.size();
  }
  bool has_only_subscriber(const Session& session) const {
    return subscribers() == 1 && subscription->subscribers.front() == &session;
  }
  bool has_owner() const {
    return std::ranges::any_of(seats, [](const Seat& seat) { return seat.owner != nullptr; });
  }

  std::string name;
  const Subscription* subscription = nullptr;  // the exact one, while it has subscribers
  std::string origin;                          // the host of its first subscriber
  bool deleted = false;
  bool provided = false;  // as its subscribers were last told
  std::list<Seat> seats;
};

inline bool is_wanted(const Seat& seat) {
  const Topic& topic = seat.topic;
  if (topic.deleted) return false;
  if (seat.is_standing()) return true;
  return topic.subscribers() > 0 &&
         (seat.owner == nullptr || !topic.has_only_subscriber(seat.owner->session));
}

// Each session's listeners. A session without any has no entry.
using Roster = std::unordered_map<SessionId, std::map<ListenerId, std::shared_ptr<Listener>>>;

}  // namespace spillway::realm::listen
