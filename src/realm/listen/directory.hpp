// Matches topics with patterns: it keeps a seat for each topic and group where the two meet, and
// nothing for a topic that nobody listens for. It belongs to the realm's thread.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "realm/listen/agenda.hpp"
#include "realm/listen/state.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::realm::listen {

class Directory {
 public:
  // `on_match` hears of a seat that a pool has joined in the background.
  Directory(const Broker& broker, Agenda& agenda, std::function<void(Seat&)> on_match)
      : broker_(broker), agenda_(agenda), on_match_(std::move(on_match)) {}

  // A new pool is matched with the existing subscriptions in the background.
  Pool& pool_for(Pattern pattern, const std::string& group);
  // It has no listener left. Its seats stay, to be reviewed.
  void remove(Pool& pool);
  // Seats a subscription that is new.
  void match(const Subscription& subscription);
  Seat& seat_in(Pool& pool, std::string_view topic);

  Topic* find(std::string_view topic) const;
  Topic& find_or_add(std::string_view name);
  // Each destroys the record if there is nothing to remember. The last seat takes its topic along.
  void tidy(Seat& seat);
  void tidy(Topic& topic);

  std::size_t size() const { return topics_.size(); }

 private:
  using Pools = std::vector<std::shared_ptr<Pool>>;

  Pools& pools_like(const Pattern& pattern);
  void scan(const std::shared_ptr<Pool>& pool, SubscriptionId after);
  bool scan_next(Pool& pool, Effort& budget);

  const Broker& broker_;
  Agenda& agenda_;
  std::function<void(Seat&)> on_match_;
  wamp::PatternIndex<Pools> uri_pools_;
  Pools regex_pools_;
  std::unordered_map<std::string_view, std::unique_ptr<Topic>> topics_;  // keyed by their names
  SeatId last_seat_{};
};

}  // namespace spillway::realm::listen
