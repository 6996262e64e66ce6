#include "client/login.hpp"

#include <openssl/evp.h>

#include <memory>
#include <optional>
#include <stdexcept>

#include "client/errors.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "wamp/options.hpp"
#include "wamp/text.hpp"

namespace spillway::client {
namespace {

namespace auth = policy::auth;

using Key = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

constexpr std::size_t kSeedSize = 32;
constexpr std::size_t kChallengeSize = 32;

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed to sign a login");
}

const unsigned char* octets_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* room_in(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

Error bad_challenge(std::string_view key) {
  return Error(kProtocolViolation, fmt::format("the router's CHALLENGE has no usable `{}`", key));
}

const std::string& text_in(const Value& extra, std::string_view key) {
  const Value* value = wamp::find(extra, key);
  if (value == nullptr || !value->is_string()) throw bad_challenge(key);
  return value->get_ref<const std::string&>();
}

// Bounded, so that a router cannot keep the client busy for hours.
std::uint32_t count_in(const Value& extra, std::string_view key, std::uint64_t most) {
  const Value* value = wamp::find(extra, key);
  const std::uint64_t count = value == nullptr ? 0 : wamp::as_count(*value).value_or(0);
  if (count == 0 || count > most) throw bad_challenge(key);
  return static_cast<std::uint32_t>(count);
}

std::string wampcra_key(const std::string& secret, const Value& extra) {
  if (wamp::find(extra, "salt") == nullptr) return secret;
  return auth::derive_key(
      secret, {.salt = text_in(extra, "salt"),
               .iterations = count_in(extra, "iterations", auth::Salting::kMostIterations),
               .keylen = count_in(extra, "keylen", auth::Salting::kLongestKey)});
}

std::string sign_wampcra(const std::string& secret, const Value& extra) {
  return wamp::to_base64(
      auth::hmac_sha256(wampcra_key(secret, extra), text_in(extra, "challenge")));
}

Key private_key_from(const std::string& secret) {
  const std::optional<std::string> seed = auth::from_hex(secret);
  if (!seed || seed->size() != kSeedSize)
    throw Error(kInvalidArgument, "the secret for cryptosign must be 64 hex digits");
  Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, octets_of(*seed), kSeedSize),
          EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

std::string public_key_of(const std::string& secret) {
  std::string key(auth::kPublicKeySize, '\0');
  std::size_t size = key.size();
  require(EVP_PKEY_get_raw_public_key(private_key_from(secret).get(), room_in(key), &size) == 1);
  return auth::to_hex(key);
}

// The signature, followed by what was signed.
std::string sign_cryptosign(const std::string& secret, const Value& extra) {
  const std::optional<std::string> challenge = auth::from_hex(text_in(extra, "challenge"));
  if (!challenge || challenge->size() != kChallengeSize) throw bad_challenge("challenge");
  const Key key = private_key_from(secret);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
  std::string signature(auth::kSignatureSize, '\0');
  std::size_t size = signature.size();
  require(signer && EVP_DigestSignInit(signer.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
          EVP_DigestSign(signer.get(), room_in(signature), &size, octets_of(*challenge),
                         challenge->size()) == 1);
  return auth::to_hex(signature + *challenge);
}

}  // namespace

void announce_login(const ClientOptions& options, Value& details) {
  const std::string& method = options.authmethod;
  const bool needs_secret = method == "ticket" || method == "wampcra" || method == "cryptosign";
  if (needs_secret == options.secret.empty()) {
    throw Error(kInvalidArgument,
                needs_secret ? "the authmethod " + method + " needs a secret"
                             : "a secret needs the authmethod ticket, wampcra or cryptosign");
  }
  if (!method.empty()) details["authmethods"] = Value::array({method});
  if (method == "cryptosign") details["authextra"]["pubkey"] = public_key_of(options.secret);
}

std::string answer_challenge(const ClientOptions& options, const wamp::Challenge& challenge) {
  // Else a router could ask for a password or a private key as if it were a ticket.
  if (challenge.method == options.authmethod) {
    if (challenge.method == "ticket") return options.secret;
    if (challenge.method == "wampcra") return sign_wampcra(options.secret, challenge.extra);
    if (challenge.method == "cryptosign") return sign_cryptosign(options.secret, challenge.extra);
  }
  throw Error(kProtocolViolation, "the router sent a CHALLENGE for " + quote(challenge.method) +
                                      ", which the client did not offer to answer");
}

}  // namespace spillway::client
