// Plugs the specification's wamp.* procedures and topics into a realm.
#include "meta/routing_api.hpp"
#include "meta/session_api.hpp"
#include "meta/testament_api.hpp"
#include "router/feature.hpp"

namespace spillway::router {
namespace {

class MetaApi : public Feature {
 public:
  explicit MetaApi(realm::Realm& realm) : testaments_(realm), sessions_(realm), routing_(realm) {}

 private:
  meta::TestamentApi testaments_;
  meta::SessionApi sessions_;
  meta::RoutingApi routing_;
};

}  // namespace

std::unique_ptr<Feature> make_meta_api(const FeatureContext& context) {
  return std::make_unique<MetaApi>(context.realm);
}

}  // namespace spillway::router
