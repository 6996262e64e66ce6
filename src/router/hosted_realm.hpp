// A realm together with its features and the worker that owns it. Other threads may use only
// `name`, `owner` and the members marked as such.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "auth/auth_service.hpp"
#include "meta/cluster_api.hpp"
#include "meta/realm_stats.hpp"
#include "meta/routing_api.hpp"
#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "meta/testament_api.hpp"
#include "router/auth_callback_runner.hpp"
#include "router/features/feature.hpp"
#include "router/features/tokens_feature.hpp"
#include "router/worker.hpp"
#include "store/sqlite/sqlite_store.hpp"

namespace spillway::router {

struct HostedRealm {
  HostedRealm(Worker& worker, const config::RealmConfig& config, const policy::Limits& limits,
              const RouterOptions& host, store::DataDirectory& directory,
              const cluster::Settings* cluster, meta::SlowClientApi::NotifyHost notify_host)
      : name(config.name),
        owner(worker),
        realm(config, limits, worker.loop().timers()),
        slow_client_api(realm, std::move(notify_host)),
        stats(realm, backlogs, worker.outbox_context().budget, worker.outbox_context().spill),
        auth_callbacks(host, name, worker.loop()),
        auth(realm, auth_callbacks, config.auth),
        resumable_clients({realm, worker.outbox_context(), backlogs,
                           std::bind_front(&transports::EventLoop::post, &worker.loop())},
                          config.resume) {
    const FeatureContext context{realm,     worker.loop(), config,  host,
                                 directory, worker,        cluster, resumable_clients};
    features.push_back(make_resume(context));
    features.push_back(make_tokens(context, auth, auth_callbacks));
#ifdef SPILLWAY_CLUSTER
    if (cluster != nullptr) features.push_back(make_cluster(context));
#endif
    if (cluster == nullptr) add_standalone_features(context);
    features.push_back(make_webhooks(context, [this] { return !not_ready(); }));
  }

  void add_standalone_features(const FeatureContext& context) {
    features.push_back(make_listen(context));
    auto database =
        store::open_sqlite_store(context.directory, name, !context.config.streams.streams.empty(),
                                 std::bind_front(&transports::EventLoop::post, &context.loop));
    features.push_back(make_streams(context, std::move(database)));
    meta::add_cluster_api(realm.procedures(), [this] { return meta::standalone_status(realm); });
  }

  // On the realm's thread. Returns the changed keys that need a restart.
  std::set<std::string> reconfigure(const config::RealmConfig& config) {
    realm.reconfigure(config);
    auth.reconfigure(config.auth);
    std::set<std::string> keys;
    for (const auto& feature : features) {
      feature->reconfigure(config);
      if (auto key = feature->key_needing_restart(config)) keys.insert(std::move(*key));
    }
    return keys;
  }

  // On the realm's thread.
  std::optional<NotReady> not_ready() const {
    for (const auto& feature : features) {
      if (auto why = feature->not_ready()) return why;
    }
    return std::nullopt;
  }

  // Any thread may call it.
  std::atomic<std::size_t>& session_count(const Worker& worker) {
    return &worker == &owner ? sessions_on_owner : sessions_elsewhere;
  }

  const std::string name;
  Worker& owner;
  // Any thread may use these: the counts of the realm's sessions on its own thread and on
  // others, and their backlog totals.
  std::atomic<std::size_t> sessions_on_owner{0};
  std::atomic<std::size_t> sessions_elsewhere{0};
  policy::BacklogTotals backlogs;

  realm::Realm realm;
  meta::SlowClientApi slow_client_api;
  meta::RealmStats stats;
  AuthCallbackRunner auth_callbacks;
  auth::AuthService auth;
  resume::Registry resumable_clients;
  meta::TestamentApi testament_api{realm};
  meta::SessionApi session_api{realm};
  meta::RoutingApi routing_api{realm};
  std::vector<std::unique_ptr<Feature>> features;
};

}  // namespace spillway::router
