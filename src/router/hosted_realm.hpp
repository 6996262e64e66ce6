// A realm with its features plugged in, and the thread that owns it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "meta/realm_stats.hpp"
#include "meta/slow_client_api.hpp"
#include "router/feature.hpp"
#include "router/worker.hpp"

namespace spillway::router {

struct HostedRealm {
  HostedRealm(Worker& worker, const RealmConfig& config, const policy::Limits& limits,
              const RouterOptions& host, store::DataDirectory& directory,
              meta::SlowClientApi::TellHost tell_host)
      : name(config.name),
        home(worker),
        realm(config, limits, worker.loop().timers()),
        slow_client_api(realm, std::move(tell_host)),
        stats(realm, backlogs, worker.outbox_context().budget, worker.outbox_context().spill) {
    // Gates are asked in this order, so that no feature answers a session without the right.
    for (const auto make : {make_auth, make_meta_api, make_listen, make_streams}) {
      features.push_back(make({realm, worker.loop(), config, host, directory}));
    }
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
