#include "router/feature.hpp"

namespace spillway::router {

std::unique_ptr<Feature> make_listen(const FeatureContext& /*context*/) {
  return std::make_unique<Feature>();
}

}  // namespace spillway::router
