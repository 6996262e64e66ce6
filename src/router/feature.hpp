// A part of the router that plugs into one realm. It is made before the realm's thread runs, or on
// that thread, and is destroyed once the realm gets no more calls.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/router.hpp>
#include <string>

#include "meta/metrics.hpp"
#include "realm/realm.hpp"
#include "router/config.hpp"
#include "router/worker.hpp"
#include "store/data_directory.hpp"
#include "store/streams/store.hpp"
#include "transports/event_loop.hpp"

namespace spillway::router {

// All but `config` outlive the feature.
struct FeatureContext {
  realm::Realm& realm;
  transports::EventLoop& loop;
  const RealmConfig& config;
  const RouterOptions& host;
  store::DataDirectory& directory;
  Worker& worker;
  const cluster::Settings* cluster;  // null for a router on its own
};

inline std::uint64_t microseconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now / std::chrono::microseconds(1));
}

class Feature {
 public:
  virtual ~Feature() = default;
  // On the realm's thread, after a reload.
  virtual void reconfigure(const RealmConfig& /*config*/) {}
  // On the realm's thread, once a shutdown has ended the last session. It may wait.
  virtual void finish() {}

  // The rest is asked on the realm's thread, and must be quick however many sessions there are.

  // Why the realm should get no new clients now, if it should not: a line of /readyz.
  virtual std::optional<std::string> unready() const { return std::nullopt; }
  // The same, where waiting will not help. A router that is starting then fails.
  virtual std::optional<std::string> refusal() const { return std::nullopt; }
  // Whether it is unready because what it needs is out of reach.
  virtual bool is_cut_off() const { return false; }
  // For /metrics. Each sample gets the label `realm`.
  virtual void add_metrics(meta::Metrics& /*metrics*/) const {}
  // Comes before add_metrics(), for figures that have to be fetched. `done` must follow soon.
  virtual void refresh_metrics(const std::function<void()>& done) { done(); }
};

// Each throws std::runtime_error if it cannot start.
std::unique_ptr<Feature> make_auth(const FeatureContext& context);
std::unique_ptr<Feature> make_meta_api(const FeatureContext& context);
std::unique_ptr<Feature> make_listen(const FeatureContext& context);
std::unique_ptr<Feature> make_streams(const FeatureContext& context);
// The same on a store that outlives it, in place of a database of its own.
std::unique_ptr<Feature> make_streams_on(const FeatureContext& context,
                                         store::streams::Store& store);
// In place of listen and streams. It exists only in a build with the cluster.
std::unique_ptr<Feature> make_cluster(const FeatureContext& context);

}  // namespace spillway::router
