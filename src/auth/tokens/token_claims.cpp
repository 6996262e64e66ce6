#include "auth/tokens/token_claims.hpp"

#include <algorithm>
#include <cmath>

#include "auth/role_templates.hpp"
#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

using FractionalSeconds = std::chrono::duration<double>;

// Keeps a far `exp` within the range of a timer.
constexpr FractionalSeconds kMaxLifetime = std::chrono::years(100);

std::optional<Failure> check_audience(const Value& claims, const Issuer& issuer) {
  const Value* audience = wamp::find(claims, "aud");
  if (issuer.audience.empty()) {
    if (audience == nullptr) return std::nullopt;
    return Failure{"it has an aud, and its [[realm.jwt]] has no audience"};
  }
  if (audience == nullptr) return Failure{"it has no aud"};
  const bool matches = audience->is_array()
                           ? std::count(audience->begin(), audience->end(), issuer.audience) > 0
                           : *audience == issuer.audience;
  if (matches) return std::nullopt;
  return Failure{fmt::format("its aud does not name {}", quote(issuer.audience))};
}

Expected<std::string> authid_in(const Value& claims, const Issuer& issuer,
                                const Settings& settings) {
  const Value* claim = find_claim(claims, issuer.authid_claim);
  std::string name;
  if (claim != nullptr && claim->is_string()) name = claim->get<std::string>();
  if (claim != nullptr && claim->is_number_integer()) name = claim->dump();
  const std::string authid = issuer.authid_prefix + name;
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (name.empty() || authid.size() > policy::kMaxAuthidLength ||
      std::ranges::any_of(name, is_control)) {
    return Failure{
        fmt::format("its claim {} must give an authid of 1 to {} bytes, without control characters",
                    quote(issuer.authid_claim), policy::kMaxAuthidLength)};
  }
  if (settings.users.contains(authid)) {
    return Failure{fmt::format("its authid {} is that of a configured user", quote(authid))};
  }
  for (const Issuer& other : settings.issuers) {
    if (other.authid_prefix.size() > issuer.authid_prefix.size() &&
        authid.starts_with(other.authid_prefix)) {
      return Failure{
          fmt::format("its authid {} has the authid_prefix of another issuer", quote(authid))};
    }
  }
  return authid;
}

// `trusted` is not among the configured roles, so no token gets it.
Expected<std::string> role_in(const Value& claims, const Issuer& issuer, const Settings& settings) {
  const auto is_role = [&](const Value& name) {
    return name.is_string() && settings.roles.contains(name.get_ref<const std::string&>());
  };
  const Value* claim = issuer.role_claim.empty() ? nullptr : find_claim(claims, issuer.role_claim);
  if (claim != nullptr && !claim->is_array()) {
    if (is_role(*claim)) return claim->get<std::string>();
    return Failure{
        fmt::format("its role {} is not a [[realm.role]]",
                    claim->is_string() ? quote(claim->get<std::string>()) : claim->type_name())};
  }
  if (claim != nullptr) {
    const auto first = std::find_if(claim->begin(), claim->end(), is_role);
    if (first != claim->end()) return first->get<std::string>();
  }
  if (!issuer.default_role.empty()) return issuer.default_role;
  return Failure{fmt::format("its claim {} names no role, and there is no default_role",
                             quote(issuer.role_claim))};
}

std::optional<FractionalSeconds> time_at(const Value& claims, std::string_view name) {
  const Value& time = wamp::member(claims, name);
  return time.is_number() ? std::optional(FractionalSeconds(time.get<double>())) : std::nullopt;
}

}  // namespace

Expected<TokenUser> identify(const Value& claims, const Issuer& issuer, const Settings& settings) {
  if (auto failure = check_audience(claims, issuer)) return std::move(*failure);
  auto authid = authid_in(claims, issuer, settings);
  if (!authid) return authid.error();
  auto role = role_in(claims, issuer, settings);
  if (!role) return role.error();
  return TokenUser{std::move(*authid), std::move(*role)};
}

Expected<std::chrono::milliseconds> lifetime_of(const Value& claims, const Issuer& issuer,
                                                std::chrono::system_clock::time_point now) {
  const FractionalSeconds since_1970 = now.time_since_epoch();
  const auto expiry = time_at(claims, "exp");
  if (!expiry) return Failure{"it needs an exp, in seconds since 1970"};
  const auto start = time_at(claims, "nbf");
  if (!start && claims.contains("nbf")) return Failure{"its nbf is not a number"};
  if (start && *start > since_1970 + issuer.leeway) {
    return Failure{
        fmt::format("its nbf is {:.6g} s ahead", std::round((*start - since_1970).count()))};
  }
  FractionalSeconds left = *expiry - since_1970;
  if (left <= -issuer.leeway) {
    return Failure{fmt::format("it expired {:.6g} s ago", std::round(-left.count()))};
  }
  // A session that only the leeway let in would otherwise end at once.
  if (left <= FractionalSeconds::zero()) left += issuer.leeway;
  return std::chrono::ceil<std::chrono::milliseconds>(std::min(left, kMaxLifetime));
}

bool is_older(const Value& claims, const Value& than) {
  const auto issued = time_at(claims, "iat");
  const auto other_issued = time_at(than, "iat");
  if (issued && other_issued && *issued != *other_issued) return *issued < *other_issued;
  return time_at(claims, "exp") < time_at(than, "exp");
}

}  // namespace spillway::auth
