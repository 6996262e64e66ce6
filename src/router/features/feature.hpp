// The interface of a component that plugs into one realm, such as listen or streams. It is
// created before the realm's thread runs, or on that thread, and is destroyed once the realm gets
// no more calls.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <spillway/router.hpp>
#include <string>

#include "config/config.hpp"
#include "meta/metrics.hpp"
#include "realm/realm.hpp"
#include "resume/registry.hpp"
#include "router/worker.hpp"
#include "store/data_directory.hpp"
#include "store/store.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::router {

// All but `config` outlive the feature.
struct FeatureContext {
  realm::Realm& realm;
  transports::EventLoop& loop;
  const config::RealmConfig& config;
  const RouterOptions& host;
  store::DataDirectory& directory;
  Worker& worker;
  const cluster::Settings* cluster;  // null without a cluster
  resume::Registry& resumable_clients;
};

inline std::uint64_t microseconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now / std::chrono::microseconds(1));
}

// Supplies a realm's listen scheduler: the embedding program's, or else the configured one.
class SchedulerFactory {
 public:
  explicit SchedulerFactory(const FeatureContext& context)
      : from_host_(context.host.make_scheduler ? context.host.make_scheduler(context.config.name)
                                               : nullptr) {}

  std::shared_ptr<Scheduler> for_config(const config::RealmConfig& config) const {
    if (from_host_) return from_host_;
    return listen::make_scheduler(config.listen.scheduler, std::random_device{}());
  }

 private:
  std::shared_ptr<Scheduler> from_host_;
};

// Why the realm should get no new clients now.
struct NotReady {
  std::string reason;            // a line of /readyz
  bool is_fatal = false;         // waiting will not fix it, so a router's start fails
  bool is_disconnected = false;  // a service that the feature needs is unreachable
};

class Feature {
 public:
  virtual ~Feature() = default;
  // Called on the realm's thread after a reload.
  virtual void reconfigure(const config::RealmConfig& /*config*/) {}
  // Called after reconfigure(). Returns a changed key that needs a restart, if there is one.
  virtual std::optional<std::string> key_needing_restart(
      const config::RealmConfig& /*config*/) const {
    return std::nullopt;
  }
  // Both are called on the realm's thread once a shutdown has ended the last session. The shutdown
  // waits a while for the first to be false. The second may block.
  virtual bool is_handing_over() const { return false; }
  virtual void finish(Duration /*shutdown_timeout*/) {}

  // The methods below are called on the realm's thread, and must be quick however many sessions
  // there are.

  virtual std::optional<NotReady> not_ready() const { return std::nullopt; }
  // For /metrics. Each sample gets the label `realm`.
  virtual void add_metrics(meta::Metrics& /*metrics*/) const {}
  // Called before add_metrics(), to fetch values asynchronously. It must call `done` soon.
  virtual void refresh_metrics(const std::function<void()>& done) { done(); }
  // Only the cluster answers. It says whether no node has accepted this signed request before.
  virtual void admit_signature(std::string_view /*authid*/, std::string_view /*signature*/,
                               const std::function<void(Expected<bool>)>& /*callback*/) {}
};

// Each throws std::runtime_error if it cannot start.
std::unique_ptr<Feature> make_resume(const FeatureContext& context);
std::unique_ptr<Feature> make_listen(const FeatureContext& context);
std::unique_ptr<Feature> make_streams(const FeatureContext& context,
                                      std::shared_ptr<store::Store> store);
std::unique_ptr<Feature> make_webhooks(const FeatureContext& context,
                                       std::function<bool()> is_realm_ready);
// Replaces make_listen() and make_streams(). It exists only in a build with the cluster.
std::unique_ptr<Feature> make_cluster(const FeatureContext& context);

}  // namespace spillway::router
