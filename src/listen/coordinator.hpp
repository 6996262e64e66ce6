// The entry point of provider listen in one realm. A provider starts a listener for a pattern. The
// coordinator tracks listeners and subscribers, and its TopicAllocator offers each matching topic
// that has subscribers to one listener after another, until one accepts and becomes the owner. It
// does no I/O. Owned by the realm's thread.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "listen/fence.hpp"
#include "listen/rebalancer.hpp"
#include "listen/topic_allocator.hpp"

namespace spillway::listen {

// Returns an error if the session may not start this listener. `others` are the patterns of its
// existing listeners.
std::optional<realm::WampError> check_start(const realm::Broker& broker, const Settings& settings,
                                            const realm::Session& session, const Pattern& pattern,
                                            const ListenOptions& options,
                                            std::span<const Pattern* const> others);

class Coordinator final : private realm::Observer {
 public:
  // Adds itself to the realm as an observer, and its Fence as a request filter. The arbiter must
  // outlive the coordinator, and must not call back once the coordinator is destroyed.
  Coordinator(realm::Realm& realm, const Settings& settings, std::shared_ptr<Scheduler> scheduler,
              OwnershipArbiter& arbiter);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Running timers keep their deadlines. Reviews every assignment, since rights may have changed.
  void reconfigure(const Settings& settings, std::shared_ptr<Scheduler> scheduler);
  // Reviews the assignments that the session's listeners match, since its rights have changed.
  void review_rights(const realm::Session& session);

  // Offers are sent on a later loop turn, so that the caller can send its reply first.
  Expected<ListenerId, realm::WampError> start(realm::Session& session, Pattern pattern,
                                               const std::string& group,
                                               const ListenOptions& options);
  // Like start(), for a listener that the cluster has already validated and given an id.
  void adopt(realm::Session& session, ListenerId id, Pattern pattern, const std::string& group,
             const ListenOptions& options);
  Expected<ProviderListener*, realm::WampError> find_listener(const realm::Session& session,
                                                              ListenerId id) const;
  void ready(ProviderListener& listener);
  void heartbeat(ProviderListener& listener, std::optional<double> load);
  std::optional<realm::WampError> release(ProviderListener& listener, std::string_view topic);
  // Destroys the listener.
  void stop(ProviderListener& listener);
  void drain(ProviderListener& listener, const realm::Reply& reply);

  void rebalance(const realm::Reply& reply) { rebalancer_.start(listeners_by_session_, reply); }
  void delete_topic(std::string_view name);
  void undelete(std::string_view name);

  // These apply ownership changes that the arbiter made without this coordinator.
  void restore_owner(ProviderListener& listener, std::string_view topic, Epoch epoch);
  void evict(std::string_view topic, Epoch epoch);

  TopicAllocator& allocator() { return allocator_; }  // accepts and rejects offers
  const TopicAllocator& allocator() const { return allocator_; }
  const DemandIndex& demand_index() const { return demand_index_; }
  const ListenersBySession& listeners_by_session() const { return listeners_by_session_; }

 private:
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_subscribe_again(realm::Session& session,
                          const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_leave(realm::Session& session) override;
  void on_rights_changed(realm::Session& session, const realm::IsLost& is_lost) override;
  void on_login_changed(realm::Session& session) override { review_rights(session); }
  void on_shutdown() override;
  void on_slow(realm::Session& session, policy::LimitKind limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;

  // In coordinator_limits.cpp.
  std::optional<realm::WampError> check_regex_memory(const realm::Session& session,
                                                     const Pattern& pattern,
                                                     const std::string& group) const;
  void enforce_limits_soon();
  // Stops one listener. False if the realm is within its limits.
  bool stop_costliest();

  Topic* topic_of(const realm::Subscription& subscription) const;
  void review(Topic& topic);
  void on_heartbeat_timeout(ProviderListener& listener);
  void stop_soon(ProviderListener& listener);
  std::vector<ProviderListener*> listeners_of(const realm::Session& session) const;

  realm::Realm& realm_;
  Settings settings_;
  OwnershipArbiter& arbiter_;
  SlicedTaskQueue task_queue_{realm_.timers()};
  ListenEvents events_{realm_.broker()};
  ListenerSelector selector_;
  DemandIndex demand_index_;
  TopicAllocator allocator_;
  Rebalancer rebalancer_{task_queue_, selector_, allocator_};
  ListenersBySession listeners_by_session_;
  Fence fence_{realm_, task_queue_, listeners_by_session_, demand_index_};
  ListenerId last_listener_{};
  bool enforcing_limits_ = false;  // a task is queued for that
  Instant quiet_until_;            // stopped listeners are not logged until then
};

}  // namespace spillway::listen
