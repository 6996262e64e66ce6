// A realm with its features plugged in, and the thread that owns it.
#pragma once

#include <atomic>
#include <cstddef>

#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "realm/realm.hpp"
#include "router/worker.hpp"

namespace spillway::router {

struct HostedRealm {
  HostedRealm(Worker& worker, const realm::Settings& settings, const policy::Limits& limits,
              meta::SlowClientApi::TellHost tell_host)
      : home(worker),
        realm(settings, limits, worker.loop().timers()),
        slow_client_api(realm, std::move(tell_host)) {}

  Worker& home;
  // Any thread may touch these two: the realm's connections on its own thread, and on others.
  std::atomic<std::size_t> links_at_home{0};
  std::atomic<std::size_t> links_away{0};

  realm::Realm realm;
  meta::SessionApi session_api{realm};
  meta::SlowClientApi slow_client_api;
};

}  // namespace spillway::router
