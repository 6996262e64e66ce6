// The data model of provider listen. A ProviderListener belongs to a ListenerPool, which has a
// pattern and a group. A Topic has one Assignment for each group with a matching pool, and each
// Assignment has at most one owner. Owned by the realm's thread.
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

#include "base/timers.hpp"
#include "listen/ownership_arbiter.hpp"
#include "listen/pattern.hpp"
#include "realm/procedure_table.hpp"
#include "realm/pubsub/broker.hpp"

namespace spillway::listen {

enum class AssignmentId : std::uint64_t {};

struct ProviderListener;
struct Assignment;
struct Topic;

// Ordered by id, so that an iteration can pause and resume while the map changes.
using Assignments = std::map<AssignmentId, Assignment*>;

// The listeners that share a pattern and a group, so that a topic is matched once for all of them.
struct ListenerPool {
  ListenerPool(Pattern shared_pattern, std::string shared_group)
      : pattern(std::move(shared_pattern)), group(std::move(shared_group)) {}

  const Pattern pattern;
  const std::string group;
  std::vector<ProviderListener*> listeners;
  std::size_t standing = 0;  // how many of the listeners are standing
  Assignments assignments;
  Assignments parked;   // wanted, but no listener can be offered them now
  Assignments starved;  // parked, and waiting for one of these listeners to become available
  std::optional<SubscriptionId> scanned_to;  // set while the background scan is running
};

// Iterates once around a set that may change meanwhile. Each pass starts where the last one
// stopped, so that interrupted passes do not keep visiting the same assignments.
class RoundRobinCursor {
 public:
  bool running() const { return running_; }
  void start() {
    finish_ = position_;
    wrapped_ = false;
    running_ = true;
  }
  void stop() { running_ = false; }

  // Null at the end of the pass.
  Assignment* next(const Assignments& assignments) {
    auto found = assignments.upper_bound(position_);
    if (found == assignments.end() && !std::exchange(wrapped_, true)) found = assignments.begin();
    if (found == assignments.end() || (wrapped_ && found->first > finish_)) return nullptr;
    position_ = found->first;
    return found->second;
  }

 private:
  AssignmentId position_{};
  AssignmentId finish_{};
  bool wrapped_ = false;
  bool running_ = false;
};

struct ListenOptions {
  std::optional<std::chrono::milliseconds> heartbeat;
  std::optional<std::size_t> capacity;
  bool standing = false;  // the pattern is one exact topic, wanted even without subscribers
};

// What spillway.listen.start creates: a request to be offered the topics that match a pattern.
struct ProviderListener : std::enable_shared_from_this<ProviderListener> {
  ProviderListener(ListenerId own_id, realm::Session& own_session, ListenerPool& own_pool,
                   const ListenOptions& own_options)
      : id(own_id), session(own_session), pool(own_pool), options(own_options) {}

  std::size_t committed_count() const { return owned.size() + offered.size() + queued.size(); }
  bool is_full() const { return options.capacity && committed_count() >= *options.capacity; }
  // Whether it can be offered another topic now.
  bool is_available() const { return !silent && !session.is_slow() && !is_full(); }

  const ListenerId id;
  realm::Session& session;
  ListenerPool& pool;
  const ListenOptions options;

  std::optional<Timer> heartbeat_timer;
  bool silent = false;
  double load = 0;
  bool stopping = false;
  std::vector<realm::Reply> drain_calls;

  Assignments owned;
  Assignments offered;      // sent, and not yet decided
  Assignments queued;       // not yet sent, because max_offers are outstanding
  std::size_t leaving = 0;  // how many of `owned` a rebalance has offered to others
  std::uint64_t last_turn = 0;
  std::uint64_t response_count = 0;
  std::uint64_t fenced = 0;  // publications that the fence rejected

  std::uint64_t times_ready = 0;
  std::unordered_set<std::string> unsupported;  // topics; outlives their assignments
  RoundRobinCursor parked_cursor;
  RoundRobinCursor starved_cursor;
};

// The router's invitation to one listener to own an assignment.
struct Offer {
  enum class Stage : std::uint8_t { queued, sent, claimed };  // claimed: the arbiter is deciding

  ProviderListener* listener = nullptr;  // null if withdrawn while its claim is undecided
  Stage stage = Stage::queued;
  OfferId id{};
  std::uint64_t responses_before = 0;  // the listener's response_count at that time
  std::optional<realm::Reply> accept_call;
};

// A listener that rejected or missed an offer, and gets no new offer of that assignment until
// `until` or until it calls ready.
struct OfferBackoff {
  ListenerId listener{};
  std::uint64_t times_ready = 0;
  Instant until;  // Instant::max() if the listener's `unsupported` set is full
};

// One topic in one group, which is the unit of ownership. It is linked into the allocator's list
// while it awaits a review.
struct Assignment
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  Assignment(AssignmentId own_id, Topic& own_topic, std::string own_group)
      : id(own_id), topic(own_topic), group(std::move(own_group)) {}

  bool is_standing() const {
    return std::ranges::any_of(pools, [](const ListenerPool* pool) { return pool->standing > 0; });
  }
  bool is_claimed() const { return offer && offer->stage == Offer::Stage::claimed; }

  const AssignmentId id;
  Topic& topic;
  const std::string group;
  std::vector<ListenerPool*> pools;

  ProviderListener* owner = nullptr;
  Epoch epoch{};
  std::optional<Offer> offer;  // a handover, if there is also an owner
  std::vector<OfferBackoff> backoffs;
  ListenerId released_by{};  // this listener gets an offer last
  bool parked = false;
  bool lingering = false;
  bool rebalancing = false;
  std::optional<Timer> timer;  // for the offer timeout, the linger or the back-off
};

struct Topic {
  std::size_t subscribers() const {
    return subscription == nullptr ? 0 : subscription->subscribers.size();
  }
  bool has_only_subscriber(const realm::Session& session) const {
    return subscribers() == 1 && subscription->subscribers.front() == &session;
  }
  bool has_owner() const {
    return std::ranges::any_of(
        assignments, [](const Assignment& assignment) { return assignment.owner != nullptr; });
  }

  std::string name;
  const realm::Subscription* subscription = nullptr;  // the exact-match subscription, if any
  std::string origin;                                 // the host of its first subscriber
  bool deleted = false;
  bool provided = false;  // the status last sent to its subscribers
  std::list<Assignment> assignments;
};

// Whether the assignment needs an owner. An owner's own subscription does not count as demand.
inline bool is_wanted(const Assignment& assignment) {
  const Topic& topic = assignment.topic;
  if (topic.deleted) return false;
  if (assignment.is_standing()) return true;
  return topic.subscribers() > 0 &&
         (assignment.owner == nullptr || !topic.has_only_subscriber(assignment.owner->session));
}

// Each session's listeners. A session without any has no entry.
using ListenersBySession =
    std::unordered_map<SessionId, std::map<ListenerId, std::shared_ptr<ProviderListener>>>;

}  // namespace spillway::listen
