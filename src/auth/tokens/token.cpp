#include "auth/tokens/token.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "realm/login_extra.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kMaxTokenBytes = 16384;

struct ParsedToken {
  Value header;
  Value claims;
};

Value json_in(std::string_view part) {
  return Value::parse(from_base64url(part).value_or(""), nullptr, /*allow_exceptions=*/false);
}

Expected<ParsedToken> parse_token(std::string_view token) {
  if (token.size() > kMaxTokenBytes) {
    return Failure{
        fmt::format("a token may have {} bytes, and this has {}", kMaxTokenBytes, token.size())};
  }
  if (std::ranges::count(token, '.') != 2) {
    return Failure{"it is not a signed token, which has three parts between dots"};
  }
  const std::size_t first = token.find('.');
  const std::size_t last = token.rfind('.');
  ParsedToken parsed{json_in(token.substr(0, first)),
                     json_in(token.substr(first + 1, last - first - 1))};
  if (!parsed.header.is_object() || !parsed.claims.is_object() ||
      !from_base64url(token.substr(last + 1))) {
    return Failure{
        "it is not a token: each part must be base64url, and the first two JSON objects in UTF-8"};
  }
  return parsed;
}

// An issuer may sign other things with the same key, such as a logout+jwt.
bool is_login_type(std::string type) {
  constexpr std::array<std::string_view, 3> kTypes{"jwt", "at+jwt", "jose"};
  constexpr std::string_view kOptionalStart = "application/";
  for (char& letter : type)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (type.starts_with(kOptionalStart)) type.erase(0, kOptionalStart.size());
  return std::ranges::count(kTypes, type) > 0;
}

// Nothing reads jku, jwk, x5u or x5c: keys come only from the configuration.
Expected<Algorithm> check_header(const Value& header, const Issuer& issuer) {
  const std::string named = wamp::text_at(header, "alg");
  const auto algorithm = enum_named<Algorithm>(kAlgorithmNames, named);
  if (!algorithm || std::ranges::count(issuer.algorithms, *algorithm) == 0) {
    return Failure{fmt::format("its alg {} is not among the configured algorithms", quote(named))};
  }
  for (const char* name : {"crit", "zip", "b64"}) {
    if (header.contains(name))
      return Failure{fmt::format("its header has {}, which is not supported", name)};
  }
  if (header.contains("typ") && !is_login_type(wamp::text_at(header, "typ"))) {
    return Failure{
        fmt::format("its typ {} is not that of a login", quote(wamp::text_at(header, "typ")))};
  }
  const Value* key_id = wamp::find(header, "kid");
  if (key_id != nullptr && !key_id->is_string()) return Failure{"its kid is not a string"};
  return *algorithm;
}

// A provider's keys come and go without ending sessions, so those rest on its URL.
std::string digest_of(const Issuer& issuer, const VerificationKey& key) {
  return issuer.jwks.url.empty() ? key.digest() : crypto::sha256(issuer.jwks.url);
}

}  // namespace

Expected<SignedToken, TokenRefusal> check_signature(std::string_view token,
                                                    const std::vector<Issuer>& issuers) {
  using Kind = TokenRefusal::Kind;
  auto parsed = parse_token(token);
  if (!parsed) return TokenRefusal{Kind::foreign, parsed.error().message};
  const Issuer* issuer = issuer_of(parsed->claims, issuers);
  if (issuer == nullptr) {
    return TokenRefusal{Kind::foreign, "no [[realm.jwt]] has its issuer " +
                                           quote(wamp::text_at(parsed->claims, "iss"))};
  }
  const auto algorithm = check_header(parsed->header, *issuer);
  if (!algorithm) return TokenRefusal{Kind::invalid, algorithm.error().message};

  const std::string key_id = wamp::text_at(parsed->header, "kid");
  std::size_t tried = 0;
  bool is_named = false;
  for (const VerificationKey& key : issuer->keys) {
    if (!key_id.empty() && !key.id().empty() && key.id() != key_id) continue;
    is_named = is_named || (!key_id.empty() && key.id() == key_id);
    if (key.algorithm() != *algorithm || ++tried > kMaxKeysTried || !key.verifies(token)) continue;
    if (auto failure = realm::check_claims(parsed->claims)) {
      return TokenRefusal{Kind::claims, std::move(failure->message)};
    }
    return SignedToken{issuer, std::move(parsed->claims), digest_of(*issuer, key)};
  }
  std::string cause = tried > 0 ? "its signature is wrong"
                                : fmt::format("its issuer has no key {} for {}", quote(key_id),
                                              name_of(*algorithm));
  return TokenRefusal{Kind::invalid, std::move(cause), is_named ? nullptr : issuer};
}

const Issuer* issuer_of(const Value& claims, const std::vector<Issuer>& issuers) {
  const Value* name = wamp::find(claims, "iss");
  const auto found = std::ranges::find_if(issuers, [&](const Issuer& issuer) {
    return name == nullptr ? issuer.name.empty() : *name == issuer.name;
  });
  return found == issuers.end() ? nullptr : &*found;
}

bool has_key(const Issuer& issuer, const std::string& key_digest) {
  if (!issuer.jwks.url.empty()) return crypto::sha256(issuer.jwks.url) == key_digest;
  return std::ranges::count(issuer.keys, key_digest, &VerificationKey::digest) > 0;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

std::optional<std::string> from_base64url(std::string_view text) {
  std::string padded(text);
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.append((4 - text.size() % 4) % 4, '=');
  auto bytes = from_base64(padded);
  return bytes && to_base64url(*bytes) == text ? bytes : std::nullopt;
}

}  // namespace spillway::auth
