// A part of the router that plugs into one realm. It is made before the realm's thread runs, or on
// that thread, and is destroyed once the realm gets no more calls.
#pragma once

#include <memory>
#include <spillway/router.hpp>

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
};

// Each throws std::runtime_error if it cannot start.
std::unique_ptr<Feature> make_auth(const FeatureContext& context);
std::unique_ptr<Feature> make_meta_api(const FeatureContext& context);
std::unique_ptr<Feature> make_listen(const FeatureContext& context);
std::unique_ptr<Feature> make_streams(const FeatureContext& context);

}  // namespace spillway::router
