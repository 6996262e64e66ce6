// A part of the router that plugs into one realm. It is made before the realm's thread runs, or on
// that thread, and is destroyed once the realm gets no more calls.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <spillway/router.hpp>
#include <string>

#include "meta/metrics.hpp"
#include "realm/realm.hpp"
#include "router/config.hpp"
#include "store/data_directory.hpp"
#include "transports/event_loop.hpp"

namespace spillway::router {

// All but `config` outlive the feature.
struct FeatureContext {
  realm::Realm& realm;
  transports::EventLoop& loop;
  const RealmConfig& config;
  const RouterOptions& host;
  store::DataDirectory& directory;
};

class Feature {
 public:
  virtual ~Feature() = default;
  // On the realm's thread, after a reload.
  virtual void reconfigure(const RealmConfig& /*config*/) {}

  // The rest is asked on the realm's thread, and must be quick however many sessions there are.

  // Why the realm should get no new clients now, if it should not: a line of /readyz.
  virtual std::optional<std::string> unready() const { return std::nullopt; }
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

}  // namespace spillway::router
