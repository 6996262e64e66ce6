#include "realm/welcome.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "policy/slow_client_policy.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

constexpr std::size_t kLongestAuthid = 256;

const Value& member(const Value& dictionary, std::string_view key) {
  static const Value kAbsent;
  const Value* found = wamp::find(dictionary, key);
  return found == nullptr ? kAbsent : *found;
}

template <class T>
void tighten(std::optional<T>& chosen, const std::optional<T>& given) {
  if (given) chosen = std::min(*given, chosen.value_or(*given));
}

}  // namespace

Refusal expected_hello(const wamp::Message& instead) {
  return {error::kProtocolViolation, fmt::format("the first message must be HELLO, not {}",
                                                 wamp::name_of(wamp::type_of(instead)))};
}

std::optional<Refusal> welcome(Session& session, const wamp::Hello& hello, const Settings& settings,
                               Courier& courier) {
  const Value& roles = member(hello.details, "roles");
  if (!roles.is_object()) {
    return Refusal{error::kProtocolViolation, "HELLO must announce the client's roles"};
  }
  session.features = ClientFeatures::from(roles);

  // Where everybody has every right, a client may as well name itself.
  const Value& authid = member(hello.details, "authid");
  session.identity = {
      authid.is_string() ? authid.get<std::string>() : std::to_string(number(session.id)),
      "anonymous", "anonymous", "static"};
  if (session.identity.authid.size() > kLongestAuthid) {
    return Refusal{error::kInvalidArgument,
                   fmt::format("an authid may have {} bytes", kLongestAuthid)};
  }

  session.peer.set_policy(session.given_policy);
  const Value& choice = member(member(hello.details, "authextra"), "slow_client");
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
  if (!courier.send(session, wamp::Welcome{session.id, std::move(details)})) return std::nullopt;
  // A raw-socket client may accept as little as 512 bytes.
  const Value bare_roles{{"broker", Value::object()}, {"dealer", Value::object()}};
  return courier.send(session, wamp::Welcome{session.id, {{"roles", bare_roles}}});
}

Expected<SlowClientPolicy, Refusal> choose_policy(Session& session, const Value& choice,
                                                  const Settings& settings) {
  if (!settings.client_may_choose) {
    return Refusal{error::kNotAuthorized, "this realm does not let clients choose their policy"};
  }
  auto chosen = policy::policy_from(choice);
  if (!chosen) return Refusal{error::kInvalidArgument, chosen.error().message};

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
  session.peer.set_policy(*chosen);
  return *chosen;
}

}  // namespace spillway::realm
