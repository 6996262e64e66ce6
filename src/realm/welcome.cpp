#include "realm/welcome.hpp"

#include <algorithm>

#include "policy/auth/settings.hpp"
#include "policy/log.hpp"
#include "policy/slow_client_policy.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

template <class T>
void tighten(std::optional<T>& chosen, const std::optional<T>& given) {
  if (given) chosen = std::min(*given, chosen.value_or(*given));
}

}  // namespace

const Value& member(const Value& dictionary, std::string_view key) {
  static const Value kAbsent;
  const Value* found = wamp::find(dictionary, key);
  return found == nullptr ? kAbsent : *found;
}

Refusal no_such_realm(std::string_view name) {
  return {error::kNoSuchRealm, "this router has no realm " + quote(name)};
}

Refusal expected_hello(const wamp::Message& instead) {
  return {error::kProtocolViolation, fmt::format("the first message must be HELLO, not {}",
                                                 wamp::name_of(wamp::type_of(instead)))};
}

std::optional<Refusal> check_hello(const Value& hello) {
  using policy::auth::kLongestAuthid;
  if (!member(hello, "roles").is_object()) {
    return Refusal{error::kProtocolViolation, "HELLO must announce the client's roles"};
  }
  const Value& authid = member(hello, "authid");
  if (authid.is_string() && authid.get_ref<const std::string&>().size() > kLongestAuthid) {
    return Refusal{error::kInvalidArgument,
                   fmt::format("an authid may have {} bytes", kLongestAuthid)};
  }
  return std::nullopt;
}

Identity anonymous_identity(const Session& session, const Value& hello) {
  const Value& authid = member(hello, "authid");
  return {authid.is_string() ? authid.get<std::string>() : std::to_string(number(session.id)),
          "anonymous", "anonymous", "static"};
}

std::optional<Refusal> welcome(Session& session, const Value& hello, const Settings& settings,
                               Courier& courier) {
  session.features = ClientFeatures::from(member(hello, "roles"));
  session.set_policy(session.given_policy);
  const Value& choice = member(member(hello, "authextra"), "slow_client");
  if (!choice.is_null()) {
    if (const auto chosen = choose_policy(session, choice, settings); !chosen)
      return chosen.error();
  }

  Value details{{"agent", "Spillway"},
                {"realm", settings.name},
                {"authid", session.identity.authid},
                {"authrole", session.identity.authrole},
                {"authmethod", session.identity.authmethod},
                {"authprovider", session.identity.authprovider},
                {"roles", router_roles(settings)}};
  if (!session.authextra.is_null()) details["authextra"] = session.authextra;
  if (!courier.send(session, wamp::Welcome{session.id, std::move(details)})) return std::nullopt;
  // A raw-socket client may accept as little as 512 bytes.
  const Value bare_roles{{"broker", Value::object()}, {"dealer", Value::object()}};
  return courier.send(session, wamp::Welcome{session.id, {{"roles", bare_roles}}});
}

void reapply_policy(Session& session, const Settings& settings) {
  const Value choice = std::exchange(session.policy_choice, {});
  if (choice.is_null() || !choose_policy(session, choice, settings)) {
    session.set_policy(session.given_policy);
  }
}

Expected<SlowClientPolicy, Refusal> choose_policy(Session& session, const Value& choice,
                                                  const Settings& settings) {
  if (!session.role_may_choose.value_or(settings.client_may_choose)) {
    return Refusal{error::kNotAuthorized, "this realm does not let clients choose their policy"};
  }
  auto chosen = policy::policy_from(choice);
  if (!chosen) return Refusal{error::kInvalidArgument, chosen.error().message};

  Value asked = policy::to_value(*chosen);
  const SlowClientPolicy& given = session.given_policy;
  if (chosen->policy == Policy::notify && given.policy != Policy::notify) {
    return Refusal{error::kNotAuthorized,
                   fmt::format("notify would lift the bound that {} puts on this session's queue",
                               policy::name_of(given.policy))};
  }
  tighten(chosen->max_events, given.max_events);
  tighten(chosen->max_bytes, given.max_bytes);
  tighten(chosen->max_age, given.max_age);
  if (const auto failure = policy::check(*chosen)) {
    return Refusal{error::kInvalidArgument, failure->message};
  }
  session.policy_choice = std::move(asked);
  session.set_policy(*chosen);
  return *chosen;
}

}  // namespace spillway::realm
