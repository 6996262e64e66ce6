// Plugs logins and rights into a realm.
#include "realm/auth/guard.hpp"
#include "router/feature.hpp"
#include "router/host_advisor.hpp"

namespace spillway::router {
namespace {

class Auth : public Feature {
 public:
  explicit Auth(const FeatureContext& context)
      : host_(context.host, context.config.name, context.loop),
        guard_(context.realm, host_, context.config.auth) {}

  void reconfigure(const RealmConfig& config) override { guard_.reconfigure(config.auth); }

 private:
  HostAdvisor host_;
  realm::auth::Guard guard_;
};

}  // namespace

std::unique_ptr<Feature> make_auth(const FeatureContext& context) {
  return std::make_unique<Auth>(context);
}

}  // namespace spillway::router
