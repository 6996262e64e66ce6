#include "policy/auth/answers.hpp"

#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "wamp/options.hpp"

namespace spillway::policy::auth {
namespace {

// A key is derived on the realm's thread, so this much work must not be felt there.
constexpr std::uint64_t kMostWorkWhileRouting = std::uint64_t{10'000} * 32;

std::optional<std::uint32_t> count_in(const Value& answer, std::string_view key,
                                      std::uint32_t most) {
  const Value* value = wamp::find(answer, key);
  const auto count = value == nullptr ? std::nullopt : wamp::as_count(*value);
  if (!count || *count == 0 || *count > most) return std::nullopt;
  return static_cast<std::uint32_t>(*count);
}

std::optional<Failure> read_cra_key(const Value& answer, Candidate& candidate) {
  candidate.secret = wamp::text_at(answer, "secret");
  if (candidate.secret.empty()) return Failure{"it has no secret"};
  if (wamp::find(answer, "salt") == nullptr) return std::nullopt;

  const auto iterations = count_in(answer, "iterations", Salting::kMostIterations);
  const auto keylen = count_in(answer, "keylen", Salting::kLongestKey);
  const std::string salt = wamp::text_at(answer, "salt");
  if (salt.empty() || !iterations || !keylen) {
    return Failure{"salt must be a string, and come with iterations and keylen"};
  }
  const Salting& salting = candidate.salting.emplace(Salting{salt, *iterations, *keylen});
  if (is_derived_key(candidate.secret, salting)) return std::nullopt;
  if (std::uint64_t{*iterations} * std::max(*keylen, 32U) > kMostWorkWhileRouting) {
    return Failure{"with so many iterations the secret must be the derived key"};
  }
  candidate.secret = derive_key(candidate.secret, salting);
  return std::nullopt;
}

}  // namespace

Expected<Candidate> read_principal(const Value& answer, const Claim& claim, std::string_view realm,
                                   const Authenticator& authenticator) {
  if (!answer.is_string() && !answer.is_object()) {
    return Failure{fmt::format("it is {}, not a role or a dictionary", answer.type_name())};
  }
  for (const char* key : {"role", "authid", "realm"}) {
    if (answer.contains(key) && wamp::text_at(answer, key).empty()) {
      return Failure{fmt::format("{} must be a string that is not empty", key)};
    }
  }
  if (answer.contains("realm") && wamp::text_at(answer, "realm") != realm) {
    return Failure{"it names another realm"};
  }

  Candidate candidate{wamp::text_at(answer, "authid"), answer.is_string()
                                                           ? answer.get<std::string>()
                                                           : wamp::text_at(answer, "role")};
  if (answer.is_object() && candidate.role.empty()) candidate.role = authenticator.default_role;
  if (candidate.role.empty()) return Failure{"it has no role"};
  if (candidate.authid.empty() && claim.method != Method::anonymous) {
    candidate.authid = claim.authid;
  }
  if (candidate.authid.size() > kLongestAuthid) return Failure{"its authid is too long"};
  if (const Value* extra = wamp::find(answer, "extra")) {
    if (!extra->is_object()) return Failure{"extra must be a dictionary"};
    candidate.extra = *extra;
  }

  if (claim.method == Method::wampcra) {
    if (auto failure = read_cra_key(answer, candidate)) return std::move(*failure);
  } else if (claim.method == Method::cryptosign) {
    auto key = canonical_hex(wamp::text_at(answer, "pubkey"), kPublicKeySize);
    if (!key) return Failure{"pubkey must be 64 hex digits"};
    if (candidate.authid.empty()) candidate.authid = *key;
    candidate.public_keys.push_back(std::move(*key));
  }
  return candidate;
}

Expected<Access> read_access(const Value& answer) {
  if (answer.is_boolean()) return Access{answer.get<bool>()};
  if (wamp::find(answer, "allow") == nullptr) {
    return Failure{"it is neither a boolean nor a dictionary with allow"};
  }
  for (const char* key : {"allow", "disclose", "cache"}) {
    const Value* flag = wamp::find(answer, key);
    if (flag != nullptr && !flag->is_boolean()) {
      return Failure{fmt::format("{} must be a boolean", key)};
    }
  }
  return Access{wamp::is_set(answer, "allow"), wamp::is_set(answer, "disclose"),
                wamp::is_set(answer, "cache")};
}

}  // namespace spillway::policy::auth
