#include "meta/session_api.hpp"
#include "router/feature.hpp"

namespace spillway::router {
namespace {

class MetaApi : public Feature {
 public:
  explicit MetaApi(realm::Realm& realm) : sessions_(realm) {}

 private:
  meta::SessionApi sessions_;
};

}  // namespace

std::unique_ptr<Feature> make_meta_api(const FeatureContext& context) {
  return std::make_unique<MetaApi>(context.realm);
}

}  // namespace spillway::router
