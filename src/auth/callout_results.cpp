#include "auth/callout_results.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "realm/login_extra.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

// Keys are derived on the realm's thread, so iterations times key length must stay small enough not
// to delay routing.
constexpr std::uint64_t kMaxInlineDerivationCost = std::uint64_t{10'000} * 32;

std::optional<std::uint32_t> count_in(const Value& result, std::string_view key,
                                      std::uint32_t max) {
  const std::uint64_t count = wamp::uint_at(result, key);
  if (count == 0 || count > max) return std::nullopt;
  return static_cast<std::uint32_t>(count);
}

std::optional<Failure> read_cra_key(const Value& result, UserRecord& record) {
  record.secret = wamp::text_at(result, "secret");
  if (record.secret.empty()) return Failure{"it has no secret"};
  if (wamp::find(result, "salt") == nullptr) return std::nullopt;

  const auto iterations = count_in(result, "iterations", crypto::Salting::kMaxIterations);
  const auto keylen = count_in(result, "keylen", crypto::Salting::kMaxKeyLength);
  const std::string salt = wamp::text_at(result, "salt");
  if (salt.empty() || !iterations || !keylen) {
    return Failure{"salt must be a string, and come with iterations and keylen"};
  }
  const crypto::Salting& salting =
      record.salting.emplace(crypto::Salting{salt, *iterations, *keylen});
  if (crypto::is_derived_key(record.secret, salting)) return std::nullopt;
  if (std::uint64_t{*iterations} * std::max(*keylen, 32U) > kMaxInlineDerivationCost) {
    return Failure{"with so many iterations the secret must be the derived key"};
  }
  record.secret = crypto::derive_key(record.secret, salting);
  return std::nullopt;
}

}  // namespace

Expected<UserRecord> read_principal(const Value& result, const ClaimedIdentity& claim,
                                    std::string_view realm, const Authenticator& authenticator) {
  if (!result.is_string() && !result.is_object()) {
    return Failure{fmt::format("it is {}, not a role or a dictionary", result.type_name())};
  }
  for (const char* key : {"role", "authid", "realm"}) {
    if (result.contains(key) && wamp::text_at(result, key).empty()) {
      return Failure{fmt::format("{} must be a string that is not empty", key)};
    }
  }
  if (result.contains("realm") && wamp::text_at(result, "realm") != realm) {
    return Failure{"it names another realm"};
  }

  UserRecord record{wamp::text_at(result, "authid"),
                    result.is_string() ? result.get<std::string>() : wamp::text_at(result, "role")};
  if (result.is_object() && record.role.empty()) record.role = authenticator.default_role;
  if (record.role.empty()) return Failure{"it has no role"};
  if (record.authid.empty() && claim.method != Method::anonymous) {
    record.authid = claim.authid;
  }
  if (record.authid.size() > policy::kMaxAuthidLength) return Failure{"its authid is too long"};
  if (const Value* extra = wamp::find(result, "extra")) {
    if (!wamp::is_dictionary(*extra)) return Failure{"extra must be a dictionary"};
    record.extra = extra->empty() ? Value::object() : *extra;
  }
  if (const Value* claims = wamp::find(result, "claims")) {
    if (auto failure = realm::check_claims(*claims)) return std::move(*failure);
    record.claims = *claims;
  }

  if (claim.method == Method::wampcra) {
    if (auto failure = read_cra_key(result, record)) return std::move(*failure);
  } else if (claim.method == Method::cryptosign) {
    auto key = crypto::canonical_hex(wamp::text_at(result, "pubkey"), crypto::kEd25519KeySize);
    if (!key) return Failure{"pubkey must be 64 hex digits"};
    if (record.authid.empty()) record.authid = *key;
    record.public_keys.push_back(std::move(*key));
  }
  return record;
}

Expected<Access> read_access(const Value& result) {
  if (result.is_boolean()) return Access{result.get<bool>()};
  if (wamp::find(result, "allow") == nullptr) {
    return Failure{"it is neither a boolean nor a dictionary with allow"};
  }
  for (const char* key : {"allow", "disclose", "cache"}) {
    const Value* flag = wamp::find(result, key);
    if (flag != nullptr && !flag->is_boolean()) {
      return Failure{fmt::format("{} must be a boolean", key)};
    }
  }
  return Access{wamp::is_set(result, "allow"), wamp::is_set(result, "disclose"),
                wamp::is_set(result, "cache")};
}

}  // namespace spillway::auth
