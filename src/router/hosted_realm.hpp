// A realm with its features plugged in, and the thread that owns it. Other threads may touch only
// `name`, `home` and what says so.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "meta/cluster_api.hpp"
#include "meta/realm_stats.hpp"
#include "meta/slow_client_api.hpp"
#include "router/feature.hpp"
#include "router/worker.hpp"

namespace spillway::router {

struct HostedRealm {
  HostedRealm(Worker& worker, const RealmConfig& config, const policy::Limits& limits,
              const RouterOptions& host, store::DataDirectory& directory,
              const cluster::Settings* cluster, meta::SlowClientApi::TellHost tell_host)
      : name(config.name),
        home(worker),
        realm(config, limits, worker.loop().timers()),
        slow_client_api(realm, std::move(tell_host)),
        stats(realm, backlogs, worker.outbox_context().budget, worker.outbox_context().spill) {
    // Gates are asked in this order, so that no feature answers a session without the right.
    const FeatureContext context{realm, worker.loop(), config, host, directory, worker, cluster};
    features.push_back(make_auth(context));
    features.push_back(make_meta_api(context));
#ifdef SPILLWAY_CLUSTER
    if (cluster != nullptr) {
      features.push_back(make_cluster(context));
      return;
    }
#endif
    features.push_back(make_listen(context));
    features.push_back(make_streams(context));
    meta::add_cluster_api(realm.procedures(), [this] { return meta::status_alone(realm); });
  }

  // On the realm's thread.
  void reconfigure(const RealmConfig& config) {
    realm.reconfigure(config);
    for (const auto& feature : features) feature->reconfigure(config);
  }

  const std::string name;
  Worker& home;
  // Any thread may touch these: the realm's connections on its own thread and on others, and
  // their backlogs.
  std::atomic<std::size_t> links_at_home{0};
  std::atomic<std::size_t> links_away{0};
  policy::BacklogTotals backlogs;

  realm::Realm realm;
  meta::SlowClientApi slow_client_api;
  meta::RealmStats stats;
  std::vector<std::unique_ptr<Feature>> features;
};

}  // namespace spillway::router
