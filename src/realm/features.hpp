// The Advanced Profile features that each side announces.
#pragma once

#include <spillway/value.hpp>

namespace spillway::realm {

// The client features that change the router's behaviour.
struct ClientFeatures {
  // From the `roles` of HELLO.
  static ClientFeatures from(const Value& roles);

  bool subscription_revocation = false;
  bool publisher_passthru = false;
  bool caller_passthru = false;
  // As a callee:
  bool call_canceling = false;
  bool progressive_results = false;
  bool progressive_invocations = false;
  bool registration_revocation = false;
  bool callee_passthru = false;
};

struct Settings;

// The `roles` of WELCOME.
Value router_roles(const Settings& settings);

}  // namespace spillway::realm
