// Names, validation and the wire form of slow-client policies.
#pragma once

#include <optional>
#include <spillway/slow_client.hpp>
#include <spillway/value.hpp>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::policy {

std::string_view name_of(Policy policy);
Expected<Policy> policy_named(std::string_view name);

constexpr bool drops_events(Policy policy) {
  return policy != Policy::notify && policy != Policy::disconnect;
}

// Returns why the policy is invalid, if it is.
std::optional<Failure> check(const SlowClientPolicy& policy);

// The wire form: {policy, max_events, max_bytes, max_age_ms}.
Value to_value(const SlowClientPolicy& policy);
Expected<SlowClientPolicy> policy_from(const Value& value);

}  // namespace spillway::policy
