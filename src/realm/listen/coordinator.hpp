// Provider listen in one realm: it follows listeners and subscribers, and has the allocator give
// each wanted topic an owner. It does no I/O, and belongs to the realm's thread.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "realm/listen/allocator.hpp"
#include "realm/listen/fence.hpp"
#include "realm/listen/rebalancer.hpp"

namespace spillway::realm::listen {

// Why the session may not start a listener beside those that have the `others` as their patterns.
std::optional<Refusal> check_start(const Broker& broker, const Settings& settings,
                                   const Session& session, const Pattern& pattern,
                                   const Terms& terms, std::span<const Pattern* const> others);

class Coordinator final : private Observer {
 public:
  // Plugs itself into the realm. The ledger must outlive it, and give no verdict after that.
  Coordinator(Realm& realm, const Settings& settings, std::shared_ptr<Scheduler> scheduler,
              Ledger& ledger);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Timers that run keep their deadlines. Rights may have changed too, so every seat is reviewed.
  void reconfigure(const Settings& settings, std::shared_ptr<Scheduler> scheduler);

  // Offers follow on a later turn, so that the caller can answer first.
  Expected<ListenerId, Refusal> start(Session& session, Pattern pattern, const std::string& group,
                                      const Terms& terms);
  // The same for a listener that has been checked, and given its id, elsewhere.
  void adopt(Session& session, ListenerId id, Pattern pattern, const std::string& group,
             const Terms& terms);
  Expected<Listener*, Refusal> find_listener(const Session& session, ListenerId id) const;
  void ready(Listener& listener);
  void heartbeat(Listener& listener, std::optional<double> load);
  std::optional<Refusal> release(Listener& listener, std::string_view topic);
  // Destroys the listener.
  void stop(Listener& listener);
  void drain(Listener& listener, const Reply& reply);

  void rebalance(const Reply& reply) { rebalancer_.start(roster_, reply); }
  void delete_topic(std::string_view name);
  void undelete(std::string_view name);

  // For what a ledger has decided without this coordinator.
  void reinstate(Listener& listener, std::string_view topic, Epoch epoch);
  void evict(std::string_view topic, Epoch epoch);

  Allocator& allocator() { return allocator_; }
  const Allocator& allocator() const { return allocator_; }
  const Directory& directory() const { return directory_; }
  const Roster& roster() const { return roster_; }

 private:
  void on_subscribe(Session& session, const Subscription& subscription) override;
  void on_subscribe_again(Session& session, const Subscription& subscription) override;
  void on_unsubscribe(Session& session, const Subscription& subscription) override;
  void on_leave(Session& session) override;
  void on_new_rights(Session& session, const IsLost& is_lost) override;
  void on_shutdown() override;
  void on_slow(Session& session, policy::Bound limit, const policy::BacklogReport& report) override;
  void on_recovered(Session& session, std::uint64_t dropped) override;

  Topic* topic_of(const Subscription& subscription) const;
  void review(Topic& topic);
  void on_silence(Listener& listener);
  void stop_soon(Listener& listener);
  std::vector<Listener*> listeners_of(const Session& session) const;

  Realm& realm_;
  Settings settings_;
  Ledger& ledger_;
  Agenda agenda_{realm_.timers()};
  Notices notices_{realm_.broker()};
  Selector selector_;
  Directory directory_;
  Allocator allocator_;
  Rebalancer rebalancer_{agenda_, selector_, allocator_};
  Roster roster_;
  Fence fence_{realm_.broker(), roster_, directory_};
  ListenerId last_listener_{};
};

}  // namespace spillway::realm::listen
