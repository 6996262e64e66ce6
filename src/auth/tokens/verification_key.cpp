// Rhonabwy imports public keys and checks their signatures. It would also follow a token's or a
// key's URLs and inflate a payload, so it gets only the numbers of a key, and a checked token.
#include "auth/tokens/verification_key.hpp"

#include <gnutls/abstract.h>

#include <bit>

extern "C" {
#include <rhonabwy.h>
}

#include "auth/tokens/token.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

// The lower limits are those of RFC 7518. The upper ones bound the time that a check takes.
constexpr std::size_t kMinSecretBytes = 32;
constexpr std::size_t kMinRsaBits = 2048;
constexpr std::size_t kMaxRsaBits = 8192;
constexpr std::size_t kMaxRsaExponentBits = 64;

std::shared_ptr<jwk_t> new_jwk() {
  jwk_t* jwk = nullptr;
  if (r_jwk_init(&jwk) != RHN_OK) throw std::bad_alloc();
  return {jwk, r_jwk_free};
}

// Empty if it is absent or malformed. Some providers pad it, which RFC 7515 forbids.
std::string jwk_bytes(const Value& jwk, std::string_view name) {
  const std::string text = wamp::text_at(jwk, name);
  return from_base64url(text.substr(0, text.find_last_not_of('=') + 1)).value_or("");
}

std::size_t bit_length(std::string_view big_endian) {
  const std::size_t first = big_endian.find_first_not_of('\0');
  if (first == std::string_view::npos) return 0;
  const auto leading_zeros = std::countl_zero(static_cast<unsigned char>(big_endian[first]));
  return (big_endian.size() - first) * 8 - static_cast<std::size_t>(leading_zeros);
}

std::optional<Failure> check_rsa_strength(const Value& jwk) {
  const std::size_t bits = bit_length(jwk_bytes(jwk, "n"));
  if (bits < kMinRsaBits || bits > kMaxRsaBits) {
    return Failure{fmt::format("an RSA key must have {} to {} bits, and this has {}", kMinRsaBits,
                               kMaxRsaBits, bits)};
  }
  const std::string exponent = jwk_bytes(jwk, "e");
  const std::size_t exponent_bits = bit_length(exponent);
  if (exponent_bits < 2 || exponent_bits > kMaxRsaExponentBits || (exponent.back() & 1) == 0) {
    return Failure{"an RSA key's exponent must be odd, at least 3, and of at most 64 bits"};
  }
  return std::nullopt;
}

Value public_members_of(const Value& jwk) {
  Value members{{"kty", jwk.at("kty")}};
  if (jwk.contains("crv")) members["crv"] = wamp::text_at(jwk, "crv");
  for (const char* name : {"n", "e", "x", "y"}) {
    if (jwk.contains(name)) members[name] = to_base64url(jwk_bytes(jwk, name));
  }
  return members;
}

bool is_usable_public_key(jwk_t* jwk) {
  gnutls_pubkey_t key = r_jwk_export_to_gnutls_pubkey(jwk, R_FLAG_IGNORE_REMOTE);
  if (key == nullptr) return false;
  const bool is_on_its_curve = gnutls_pubkey_verify_params(key) == 0;
  gnutls_pubkey_deinit(key);
  return is_on_its_curve;
}

}  // namespace

std::optional<Algorithm> algorithm_of_jwk(const Value& jwk) {
  const std::string type = wamp::text_at(jwk, "kty");
  const std::string curve = wamp::text_at(jwk, "crv");
  if (type == "oct") return Algorithm::hs256;
  if (type == "RSA") return Algorithm::rs256;
  if (type == "EC" && curve == "P-256") return Algorithm::es256;
  if (type == "OKP" && curve == "Ed25519") return Algorithm::eddsa;
  return std::nullopt;
}

Expected<VerificationKey> VerificationKey::from_secret(std::string secret) {
  if (secret.size() < kMinSecretBytes) {
    return Failure{
        fmt::format("a secret for HS256 must have at least {} random bytes, and this has {}",
                    kMinSecretBytes, secret.size())};
  }
  if (secret.find("-----BEGIN") != std::string::npos) {
    return Failure{"a key in PEM is no secret for HS256: give it as public_key_file"};
  }
  VerificationKey key;
  key.digest_ = crypto::sha256(secret);
  key.secret_ = std::move(secret);
  return key;
}

Expected<VerificationKey> VerificationKey::from_jwk(const Value& jwk) {
  const auto algorithm = algorithm_of_jwk(jwk);
  if (!algorithm) return Failure{"a key must be RSA, P-256 or Ed25519"};
  if (*algorithm == Algorithm::hs256) {
    auto key = from_secret(jwk_bytes(jwk, "k"));
    if (key) key->id_ = wamp::text_at(jwk, "kid");
    return key;
  }
  if (jwk.contains("d")) return Failure{"it is a private key: give only the public one"};
  if (*algorithm == Algorithm::rs256) {
    if (auto failure = check_rsa_strength(jwk)) return std::move(*failure);
  }
  const std::string members = public_members_of(jwk).dump();
  const auto imported = new_jwk();
  if (r_jwk_import_from_json_str(imported.get(), members.c_str()) != RHN_OK ||
      !is_usable_public_key(imported.get())) {
    return Failure{fmt::format("it is not a valid key for {}", name_of(*algorithm))};
  }
  VerificationKey key;
  key.algorithm_ = *algorithm;
  key.id_ = wamp::text_at(jwk, "kid");
  key.digest_ = crypto::sha256(members);
  key.public_key_ = imported;
  return key;
}

Expected<VerificationKey> VerificationKey::from_pem(std::string_view pem) {
  if (pem.find("PRIVATE KEY-----") != std::string_view::npos) {
    return Failure{"it is a private key: give the output of `openssl pkey -pubout`"};
  }
  const int type =
      pem.starts_with("-----BEGIN CERTIFICATE-----") ? R_X509_TYPE_CERTIFICATE : R_X509_TYPE_PUBKEY;
  const auto imported = new_jwk();
  if (pem.find('\0') != std::string_view::npos ||
      r_jwk_import_from_pem_der(imported.get(), type, R_FORMAT_PEM,
                                reinterpret_cast<const unsigned char*>(pem.data()),
                                pem.size()) != RHN_OK) {
    return Failure{"expected a PUBLIC KEY or a CERTIFICATE in PEM, for RSA, P-256 or Ed25519"};
  }
  // Without the `kid` that the library makes up.
  Value jwk = Value::object();
  for (const char* name : {"kty", "crv", "n", "e", "x", "y"}) {
    if (const char* text = r_jwk_get_property_str(imported.get(), name)) jwk[name] = text;
  }
  return from_jwk(jwk);
}

bool VerificationKey::verifies(std::string_view token) const {
  if (algorithm_ == Algorithm::hs256) {
    // Debian 12's Rhonabwy does not compare an HMAC in constant time: CVE-2024-25714.
    const std::size_t dot = token.rfind('.');
    return crypto::constant_time_equal(
        to_base64url(crypto::hmac_sha256(secret_, token.substr(0, dot))), token.substr(dot + 1));
  }
  jws_t* jws = nullptr;
  if (r_jws_init(&jws) != RHN_OK) return false;
  const std::unique_ptr<jws_t, decltype(&r_jws_free)> owner(jws, r_jws_free);
  return r_jws_advanced_compact_parsen(jws, token.data(), token.size(), R_PARSE_NONE,
                                       R_FLAG_IGNORE_REMOTE) == RHN_OK &&
         r_jws_get_alg(jws) == r_str_to_jwa_alg(name_of(algorithm_).data()) &&
         r_jws_verify_signature(jws, static_cast<jwk_t*>(public_key_.get()),
                                R_FLAG_IGNORE_REMOTE) == RHN_OK;
}

}  // namespace spillway::auth
