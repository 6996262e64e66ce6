#include "realm/features.hpp"

#include <functional>

#include "realm/settings.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

using wamp::role_with;

}  // namespace

ClientFeatures ClientFeatures::from(const Value& roles) {
  const auto has = std::bind_front(wamp::announces, std::cref(roles));
  return {.subscription_revocation = has("subscriber", "subscription_revocation"),
          .publisher_passthru = has("publisher", "payload_passthru_mode"),
          .caller_passthru = has("caller", "payload_passthru_mode"),
          // The specification spells it both ways.
          .call_canceling = has("callee", "call_canceling") || has("callee", "call_cancelling"),
          .progressive_results = has("callee", "progressive_call_results"),
          .progressive_invocations = has("callee", "progressive_call_invocations"),
          .registration_revocation = has("callee", "registration_revocation"),
          .callee_passthru = has("callee", "payload_passthru_mode")};
}

Value router_roles(const Settings& settings) {
  Value broker =
      role_with({"event_history", "event_retention", "pattern_based_subscription",
                 "payload_passthru_mode", "publisher_exclusion", "publisher_identification",
                 "session_meta_api", "subscriber_blackwhite_listing", "subscription_meta_api"});
  Value dealer = role_with({"call_canceling", "call_reroute", "call_timeout",
                            "caller_identification", "pattern_based_registration",
                            "payload_passthru_mode", "progressive_call_invocations",
                            "progressive_call_results", "registration_meta_api", "session_meta_api",
                            "shared_registration", "testament_meta_api"});
  if (settings.send_revocations) {
    broker["features"]["subscription_revocation"] = true;
    dealer["features"]["registration_revocation"] = true;
  }
  return {{"broker", std::move(broker)}, {"dealer", std::move(dealer)}};
}

}  // namespace spillway::realm
