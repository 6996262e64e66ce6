#include "router/feature.hpp"

namespace spillway::router {

std::unique_ptr<Feature> make_auth(const FeatureContext& /*context*/) {
  return std::make_unique<Feature>();
}

}  // namespace spillway::router
