#include "client/login.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>

#include "client/errors.hpp"
#include "policy/log.hpp"
#include "wamp/options.hpp"
#include "wamp/text.hpp"

namespace spillway::client {
namespace {

using Block = std::array<unsigned char, 32>;  // an Ed25519 key, a challenge or a SHA-256
using Key = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

// A router must not be able to keep the client busy for hours.
constexpr std::uint64_t kMostIterations = 10'000'000;
constexpr std::uint64_t kLongestDerivedKey = 256;

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed to sign a login");
}

const unsigned char* octets_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hex_of(std::span<const unsigned char> bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::optional<Block> block_from_hex(std::string_view hex) {
  Block block{};
  if (hex.size() != 2 * block.size()) return std::nullopt;
  for (std::size_t i = 0; i < block.size(); ++i) {
    const char* digits = hex.data() + 2 * i;
    if (std::from_chars(digits, digits + 2, block[i], 16).ptr != digits + 2) return std::nullopt;
  }
  return block;
}

Error bad_challenge(std::string_view key) {
  return Error(kProtocolViolation, fmt::format("the router's CHALLENGE has no usable `{}`", key));
}

const std::string& text_in(const Value& extra, std::string_view key) {
  const Value* value = wamp::find(extra, key);
  if (value == nullptr || !value->is_string()) throw bad_challenge(key);
  return value->get_ref<const std::string&>();
}

int count_in(const Value& extra, std::string_view key, std::uint64_t most) {
  const Value* value = wamp::find(extra, key);
  const std::uint64_t count = value == nullptr ? 0 : wamp::as_count(*value).value_or(0);
  if (count == 0 || count > most) throw bad_challenge(key);
  return static_cast<int>(count);
}

// With a salt, the key is the base64 text of the derived bytes.
std::string wampcra_key(const std::string& secret, const Value& extra) {
  if (wamp::find(extra, "salt") == nullptr) return secret;
  const std::string& salt = text_in(extra, "salt");
  const int size = count_in(extra, "keylen", kLongestDerivedKey);
  std::array<unsigned char, kLongestDerivedKey> derived{};
  require(PKCS5_PBKDF2_HMAC(secret.data(), static_cast<int>(secret.size()), octets_of(salt),
                            static_cast<int>(salt.size()),
                            count_in(extra, "iterations", kMostIterations), EVP_sha256(), size,
                            derived.data()) == 1);
  return wamp::to_base64(std::string(derived.begin(), derived.begin() + size));
}

std::string sign_wampcra(const std::string& secret, const Value& extra) {
  const std::string& challenge = text_in(extra, "challenge");
  const std::string key = wampcra_key(secret, extra);
  Block mac{};
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets_of(challenge),
               challenge.size(), mac.data(), nullptr) != nullptr);
  return wamp::to_base64(std::string(mac.begin(), mac.end()));
}

Key private_key_from(const std::string& secret) {
  const std::optional<Block> seed = block_from_hex(secret);
  if (!seed) throw Error(kInvalidArgument, "the secret for cryptosign must be 64 hex digits");
  Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed->data(), seed->size()),
          EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

std::string public_key_of(const std::string& secret) {
  Block key{};
  std::size_t size = key.size();
  require(EVP_PKEY_get_raw_public_key(private_key_from(secret).get(), key.data(), &size) == 1);
  return hex_of(key);
}

// The signature, followed by what was signed.
std::string sign_cryptosign(const std::string& secret, const Value& extra) {
  const std::optional<Block> challenge = block_from_hex(text_in(extra, "challenge"));
  if (!challenge) throw bad_challenge("challenge");
  const Key key = private_key_from(secret);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
  std::array<unsigned char, 64> signature{};
  std::size_t size = signature.size();
  require(signer && EVP_DigestSignInit(signer.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
          EVP_DigestSign(signer.get(), signature.data(), &size, challenge->data(),
                         challenge->size()) == 1);
  return hex_of(signature) + hex_of(*challenge);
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
