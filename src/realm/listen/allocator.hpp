// The life of a seat: offered, claimed, owned, handed over, revoked or parked. Whatever changes,
// review() works out the next step from the state alone. It belongs to the realm's thread.
#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "realm/listen/agenda.hpp"
#include "realm/listen/directory.hpp"
#include "realm/listen/ledger.hpp"
#include "realm/listen/notices.hpp"
#include "realm/listen/selector.hpp"
#include "realm/listen/settings.hpp"
#include "realm/realm.hpp"

namespace spillway::realm::listen {

class Allocator {
 public:
  // All of these outlive it.
  struct Parts {
    Realm& realm;
    const Settings& settings;
    Ledger& ledger;
    Agenda& agenda;
    Directory& directory;
    Selector& selector;
    Notices& notices;
  };

  // `on_drained` hears of a stopping listener that has lost its last topic, and must defer its
  // work.
  Allocator(const Parts& parts, std::function<void(Listener&)> on_drained)
      : parts_(parts), on_drained_(std::move(on_drained)) {}

  // May destroy the seat, and its topic.
  void review(Seat& seat);
  void review_soon(Seat& seat);
  void review_soon(const Seats& seats);
  // Ends the ownership, and has the seat reviewed soon.
  void revoke(Seat& seat, Ending why);
  void revoke_all(Listener& listener, Ending why);
  // An ownership that an earlier coordinator gave.
  void reinstate(Seat& seat, Listener& listener, Epoch epoch);
  // Forgets the passes whose time is up. That happens only between rounds of offers, so that one
  // who is quick to refuse cannot keep the others from being asked.
  void begin_round(Seat& seat) const;
  // Reviews what waits for any listener of its pool, or only for one to become available.
  void offer_parked(Listener& listener);
  void offer_starved(Listener& listener);

  struct Counts {
    std::uint64_t owned = 0;
    std::uint64_t parked = 0;
    std::uint64_t assignments = 0;  // ever
  };
  const Counts& counts() const { return counts_; }

  // In allocator_offers.cpp.

  // So that the offers of an earlier coordinator count as expired.
  void number_offers_after(OfferId last) { last_offer_ = last; }
  // The seat that is on offer to this session under that id.
  Expected<Seat*, Refusal> find_offer(const Session& session, OfferId id) const;
  void accept(Seat& seat, const Reply& reply);
  void reject_as_busy(Seat& seat, std::optional<Duration> retry);
  void reject_as_unsupported(Seat& seat);
  // Offers an owned seat to another listener. Its owner keeps it unless that one accepts.
  void propose_move(Seat& seat, Listener& successor);
  // Each has the seats reviewed soon.
  void withdraw(Seat& seat);
  void withdraw_queued(Listener& listener);
  void withdraw_all(Listener& listener);

 private:
  void review_owner(Seat& seat);
  void disown(Seat& seat, Ending why);
  void install(Seat& seat, Listener& listener, Epoch epoch);
  void park(Seat& seat);
  void unpark(Seat& seat);
  void start_timer(Seat& seat, Instant deadline);
  void on_timer(Seat& seat);
  void on_room_made(Listener& listener);
  void start_lap(Listener& listener, Lap Listener::*lap, Seats Pool::*seats);
  Instant now() const { return parts_.realm.timers().now(); }

  // In allocator_offers.cpp.
  void make_offer(Seat& seat, Listener& listener);
  void send_queued(Listener& listener);
  void close_offer(Seat& seat);
  void detach(Seat& seat, Offer& offer);
  void pass(Seat& seat, Instant until);
  void expire(Seat& seat, const Offer& offer);
  void on_verdict(Seat& seat, std::optional<Epoch> epoch);

  Parts parts_;
  std::function<void(Listener&)> on_drained_;
  boost::intrusive::list<Seat, boost::intrusive::constant_time_size<false>> to_review_;
  bool reviewing_ = false;  // the agenda has a job for that list
  std::unordered_map<OfferId, Seat*> open_offers_;
  Counts counts_;
  OfferId last_offer_{};
  std::uint64_t last_turn_ = 0;
};

}  // namespace spillway::realm::listen
