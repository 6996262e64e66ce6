// The state machine of an assignment: offered, claimed, owned, handed over, revoked, or parked
// until a listener can take it. After any change, review() derives the next step from the current
// state alone. Owned by the realm's thread.
#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <optional>
#include <unordered_map>

#include "base/sliced_task_queue.hpp"
#include "listen/demand_index.hpp"
#include "listen/listen_events.hpp"
#include "listen/listener_selector.hpp"
#include "listen/ownership_arbiter.hpp"
#include "listen/settings.hpp"
#include "realm/realm.hpp"

namespace spillway::listen {

class TopicAllocator {
 public:
  // All of these must outlive the allocator.
  struct Dependencies {
    realm::Realm& realm;
    const Settings& settings;
    OwnershipArbiter& arbiter;
    SlicedTaskQueue& task_queue;
    DemandIndex& demand_index;
    ListenerSelector& selector;
    ListenEvents& events;
  };

  // Calls `on_drained` when a stopping listener loses its last topic. The callback must defer its
  // work.
  TopicAllocator(const Dependencies& deps, std::function<void(ProviderListener&)> on_drained)
      : deps_(deps), on_drained_(std::move(on_drained)) {}

  // May destroy the assignment, and its topic.
  void review(Assignment& assignment);
  void review_soon(Assignment& assignment);
  void review_soon(const Assignments& assignments);
  // Ends the ownership, and schedules a review.
  void revoke(Assignment& assignment, EndReason why);
  // Also withdraws the listener's offers.
  void revoke_all(ProviderListener& listener, EndReason why);
  // Restores an ownership that a previous coordinator granted.
  void restore_owner(Assignment& assignment, ProviderListener& listener, Epoch epoch);
  // Removes expired back-offs. It is called only between rounds of offers, so that a listener that
  // rejects quickly cannot keep the others from getting an offer.
  void begin_round(Assignment& assignment) const;
  // Review the parked assignments of the listener's pool: all of them, or only the starved ones.
  void offer_parked(ProviderListener& listener);
  void offer_starved(ProviderListener& listener);

  struct Counts {
    std::uint64_t owned = 0;
    std::uint64_t parked = 0;
    std::uint64_t assignments = 0;  // since the start
  };
  const Counts& counts() const { return counts_; }

  // In topic_allocator_offers.cpp.

  // So that the offers of an earlier coordinator count as expired.
  void number_offers_after(OfferId last) { last_offer_ = last; }
  // The assignment that this session was offered under `id`.
  Expected<Assignment*, realm::WampError> find_offer(const realm::Session& session,
                                                     OfferId id) const;
  void accept(Assignment& assignment, const realm::Reply& reply);
  void reject_as_busy(Assignment& assignment, std::optional<Duration> retry);
  void reject_as_unsupported(Assignment& assignment);
  // Offers an owned assignment to `successor`. The owner keeps it unless `successor` accepts.
  void propose_move(Assignment& assignment, ProviderListener& successor);
  // These withdraw offers, and schedule a review of their assignments.
  void withdraw(Assignment& assignment);
  void withdraw_queued(ProviderListener& listener);
  void withdraw_all(ProviderListener& listener);

 private:
  void review_owner(Assignment& assignment);
  void end_ownership(Assignment& assignment, EndReason why);
  void set_owner(Assignment& assignment, ProviderListener& listener, Epoch epoch);
  void park(Assignment& assignment);
  void unpark(Assignment& assignment);
  void start_timer(Assignment& assignment, Instant deadline);
  void on_timer(Assignment& assignment);
  void on_capacity_freed(ProviderListener& listener);
  void start_pass(ProviderListener& listener, RoundRobinCursor ProviderListener::*cursor,
                  Assignments ListenerPool::*assignments);
  Instant now() const { return deps_.realm.timers().now(); }

  // In topic_allocator_offers.cpp.
  void make_offer(Assignment& assignment, ProviderListener& listener);
  void send_queued(ProviderListener& listener);
  void close_offer(Assignment& assignment);
  void detach(Assignment& assignment, Offer& offer);
  void back_off(Assignment& assignment, Instant until);
  void expire(Assignment& assignment, const Offer& offer);
  void on_claim_decided(Assignment& assignment, std::optional<Epoch> epoch);

  Dependencies deps_;
  std::function<void(ProviderListener&)> on_drained_;
  boost::intrusive::list<Assignment, boost::intrusive::constant_time_size<false>> to_review_;
  bool reviewing_ = false;  // a task is queued to work through `to_review_`
  std::unordered_map<OfferId, Assignment*> open_offers_;
  Counts counts_;
  OfferId last_offer_{};
  std::uint64_t last_turn_ = 0;
};

}  // namespace spillway::listen
