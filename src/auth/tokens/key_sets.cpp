#include "auth/tokens/key_sets.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kMaxKeysInJwks = 256;

bool is_for_signatures(const Value& jwk, Algorithm algorithm) {
  const Value* use = wamp::find(jwk, "use");
  const Value* operations = wamp::find(jwk, "key_ops");
  const Value* named = wamp::find(jwk, "alg");
  return (use == nullptr || *use == "sig") &&
         (operations == nullptr ||
          std::count(operations->begin(), operations->end(), "verify") > 0) &&
         (named == nullptr || *named == name_of(algorithm) ||
          (algorithm == Algorithm::eddsa && *named == "Ed25519"));
}

}  // namespace

Expected<Jwks> read_jwks(std::string_view json, const std::vector<Algorithm>& algorithms) {
  const Value document = Value::parse(json, nullptr, /*allow_exceptions=*/false);
  const Value& listed = wamp::member(document, "keys");
  if (!listed.is_array()) return Failure{R"(it is not a JWKS, which is JSON like {"keys": [...]})"};
  if (listed.size() > kMaxKeysInJwks) {
    return Failure{fmt::format("it has more than {} keys", kMaxKeysInJwks)};
  }
  Jwks jwks;
  for (const Value& jwk : listed) {
    const auto algorithm = algorithm_of_jwk(jwk);
    if (!algorithm || std::ranges::count(algorithms, *algorithm) == 0 ||
        !is_for_signatures(jwk, *algorithm)) {
      continue;
    }
    if (auto key = VerificationKey::from_jwk(jwk)) {
      jwks.keys.push_back(std::move(*key));
    } else {
      jwks.refused.push_back(
          fmt::format("the key {}: {}", quote(wamp::text_at(jwk, "kid")), key.error().message));
    }
  }
  if (!jwks.keys.empty()) return jwks;
  return Failure{jwks.refused.empty() ? "it has no key for signatures by any of `algorithms`"
                                      : jwks.refused.front()};
}

Expected<KeySet> read_pem_keys(std::string_view text, const std::vector<Algorithm>& algorithms) {
  constexpr std::string_view kBegin = "-----BEGIN ";
  KeySet keys;
  for (std::size_t begin = text.find(kBegin); begin != std::string_view::npos;) {
    const std::size_t end = text.find(kBegin, begin + 1);
    auto key = VerificationKey::from_pem(text.substr(begin, end - begin));
    if (!key) return key.error();
    if (std::ranges::count(algorithms, key->algorithm()) == 0) {
      return Failure{fmt::format("it has a key for {}, which is not among `algorithms`",
                                 name_of(key->algorithm()))};
    }
    keys.push_back(std::move(*key));
    begin = end;
  }
  if (keys.empty()) return Failure{"it has no key in PEM, which starts with -----BEGIN"};
  return keys;
}

}  // namespace spillway::auth
