#include "realm/features.hpp"

#include "realm/settings.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

Value role_with(std::initializer_list<const char*> features) {
  Value role;
  for (const char* feature : features) role["features"][feature] = true;
  return role;
}

}  // namespace

ClientFeatures ClientFeatures::from(const Value& roles) {
  const auto has = [&](std::string_view role, std::string_view feature) {
    const Value* announced = wamp::find(roles, role);
    const Value* features = announced == nullptr ? nullptr : wamp::find(*announced, "features");
    return features != nullptr && wamp::is_set(*features, feature);
  };
  return {.call_canceling = has("callee", "call_canceling")};
}

Value router_roles(const Settings& /*settings*/) {
  return {{"broker",
           role_with({"pattern_based_subscription", "publisher_exclusion", "session_meta_api"})},
          {"dealer", role_with({"call_canceling", "session_meta_api"})}};
}

}  // namespace spillway::realm
