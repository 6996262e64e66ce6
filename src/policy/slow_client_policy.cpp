#include "policy/slow_client_policy.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::policy {
namespace {

constexpr std::array<std::string_view, 5> kPolicyNames{"notify", "drop_oldest", "drop_newest",
                                                       "conflate", "disconnect"};

// Ten years, which is far from overflowing a count of nanoseconds.
constexpr std::uint64_t kMaxAgeMs = 315'360'000'000;

}  // namespace

std::string_view name_of(Policy policy) {
  return kPolicyNames.at(static_cast<std::size_t>(policy));
}

Expected<Policy> policy_named(std::string_view name) {
  if (const auto policy = enum_named<Policy>(kPolicyNames, name)) return *policy;
  return Failure{fmt::format("unknown policy {}: expected one of {}", quote(name),
                             fmt::join(kPolicyNames, ", "))};
}

std::optional<Failure> check(const SlowClientPolicy& policy) {
  if (policy.max_events == 0U || policy.max_bytes == 0U ||
      (policy.max_age && policy.max_age->count() <= 0)) {
    return Failure{"a slow-client limit must be above zero"};
  }
  if (policy.policy == Policy::notify || policy.max_events || policy.max_bytes || policy.max_age) {
    return std::nullopt;
  }
  return Failure{
      fmt::format("policy {} needs a limit on events, bytes or age", name_of(policy.policy))};
}

Value to_value(const SlowClientPolicy& policy) {
  Value value{{"policy", name_of(policy.policy)}};
  if (policy.max_events) value["max_events"] = *policy.max_events;
  if (policy.max_bytes) value["max_bytes"] = *policy.max_bytes;
  if (policy.max_age) value["max_age_ms"] = policy.max_age->count();
  return value;
}

Expected<SlowClientPolicy> policy_from(const Value& value) {
  const Value* name = wamp::find(value, "policy");
  if (name == nullptr || !name->is_string()) return Failure{"policy must be a policy's name"};
  const auto policy = policy_named(name->get_ref<const std::string&>());
  if (!policy) return policy.error();

  SlowClientPolicy result{*policy};
  for (const auto& [key, limit] : value.items()) {
    if (key == "policy" || limit.is_null()) continue;
    if (key != "max_events" && key != "max_bytes" && key != "max_age_ms") {
      return Failure{fmt::format("unknown limit {}: expected max_events, max_bytes or max_age_ms",
                                 quote(key))};
    }
    const std::uint64_t count = wamp::as_uint(limit).value_or(0);
    if (count == 0) return Failure{key + " must be a whole number above zero"};
    if (key == "max_events") result.max_events = count;
    if (key == "max_bytes") result.max_bytes = count;
    if (key == "max_age_ms") result.max_age.emplace(std::min(count, kMaxAgeMs));
  }
  return result;
}

}  // namespace spillway::policy
