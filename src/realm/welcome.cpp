#include "realm/welcome.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "policy/limits.hpp"
#include "policy/slow_client_policy.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

template <class T>
void tighten(std::optional<T>& chosen, const std::optional<T>& base) {
  if (base) chosen = std::min(*base, chosen.value_or(*base));
}

void apply_rate_limit(Session& session, const Settings& settings) {
  const auto of_role = settings.role_rate_limits.find(session.identity.authrole);
  const policy::RateLimit& limit =
      of_role == settings.role_rate_limits.end() ? settings.rate_limit : of_role->second;
  session.peer.set_rate_limit(limit);
}

}  // namespace

WampError no_such_realm(std::string_view name) {
  return {error::kNoSuchRealm, "this router has no realm " + quote(name)};
}

WampError expected_hello(const wamp::Message& instead) {
  return {error::kProtocolViolation, fmt::format("the first message must be HELLO, not {}",
                                                 wamp::name_of(wamp::type_of(instead)))};
}

std::optional<WampError> check_hello(const Value& hello) {
  if (!wamp::member(hello, "roles").is_object()) {
    return WampError{error::kProtocolViolation, "HELLO must announce the client's roles"};
  }
  const Value& authid = wamp::member(hello, "authid");
  if (authid.is_string() &&
      authid.get_ref<const std::string&>().size() > policy::kMaxAuthidLength) {
    return WampError{error::kInvalidArgument,
                     fmt::format("an authid may have {} bytes", policy::kMaxAuthidLength)};
  }
  return std::nullopt;
}

Identity anonymous_identity(const Session& session, const Value& hello) {
  const Value& authid = wamp::member(hello, "authid");
  return {authid.is_string() ? authid.get<std::string>() : std::to_string(number(session.id)),
          "anonymous", "anonymous", "static"};
}

std::optional<WampError> welcome(Session& session, const Value& hello, const Settings& settings,
                                 MessageSender& message_sender, std::optional<bool> resumed) {
  session.features = ClientFeatures::from(wamp::member(hello, "roles"));
  session.set_policy(session.base_policy);
  apply_rate_limit(session, settings);
  const Value& choice = wamp::member(wamp::member(hello, "authextra"), "slow_client");
  if (!choice.is_null()) {
    if (const auto chosen = choose_policy(session, choice, settings); !chosen)
      return chosen.error();
  }

  Value details = session.identity.to_details();
  details.update({{"agent", "Spillway"}, {"realm", settings.name}});
  details["roles"] = router_roles(settings);
  const auto send = [&](Value sent, Value extra) {
    if (resumed) extra["resumed"] = *resumed;
    if (!extra.is_null()) sent["authextra"] = std::move(extra);
    return message_sender.send(session, wamp::Welcome{session.id, std::move(sent)});
  };
  if (!send(details, session.authextra)) return std::nullopt;
  // The login's authextra may hold a value that the client's serializer lacks, such as NaN.
  if (!session.authextra.is_null() && !send(std::move(details), {})) return std::nullopt;
  // A raw-socket client may accept as little as 512 bytes.
  const Value bare_roles{{"broker", Value::object()}, {"dealer", Value::object()}};
  return send({{"roles", bare_roles}}, {});
}

void reapply_policy(Session& session, const Settings& settings) {
  apply_rate_limit(session, settings);
  const Value choice = std::exchange(session.policy_choice, {});
  if (choice.is_null() || !choose_policy(session, choice, settings)) {
    session.set_policy(session.base_policy);
  }
}

Expected<SlowClientPolicy, WampError> choose_policy(Session& session, const Value& choice,
                                                    const Settings& settings) {
  if (!session.role_may_choose.value_or(settings.client_may_choose)) {
    return WampError{error::kNotAuthorized, "this realm does not let clients choose their policy"};
  }
  auto chosen = policy::policy_from(choice);
  if (!chosen) return WampError{error::kInvalidArgument, chosen.error().message};

  Value requested = policy::to_value(*chosen);
  const SlowClientPolicy& base = session.base_policy;
  if (chosen->policy == Policy::notify && base.policy != Policy::notify) {
    return WampError{error::kNotAuthorized,
                     fmt::format("notify would lift the bound that {} puts on this session's queue",
                                 policy::name_of(base.policy))};
  }
  tighten(chosen->max_events, base.max_events);
  tighten(chosen->max_bytes, base.max_bytes);
  tighten(chosen->max_age, base.max_age);
  if (const auto failure = policy::check(*chosen)) {
    return WampError{error::kInvalidArgument, failure->message};
  }
  session.policy_choice = std::move(requested);
  session.set_policy(*chosen);
  return *chosen;
}

}  // namespace spillway::realm
