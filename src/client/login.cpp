#include "client/login.hpp"

#include <optional>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "client/errors.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {
namespace {

constexpr std::size_t kChallengeSize = 32;

Error bad_challenge(std::string_view key) {
  return Error(kProtocolViolation, fmt::format("the router's CHALLENGE has no usable `{}`", key));
}

const std::string& text_in(const Value& extra, std::string_view key) {
  const Value* value = wamp::find(extra, key);
  if (value == nullptr || !value->is_string()) throw bad_challenge(key);
  return value->get_ref<const std::string&>();
}

// The value is bounded so that a router cannot make the client derive a key for hours.
std::uint32_t count_in(const Value& extra, std::string_view key, std::uint64_t max) {
  const std::uint64_t count = wamp::uint_at(extra, key);
  if (count == 0 || count > max) throw bad_challenge(key);
  return static_cast<std::uint32_t>(count);
}

std::string wampcra_key(const std::string& secret, const Value& extra) {
  if (wamp::find(extra, "salt") == nullptr) return secret;
  return crypto::derive_key(
      secret, {.salt = text_in(extra, "salt"),
               .iterations = count_in(extra, "iterations", crypto::Salting::kMaxIterations),
               .keylen = count_in(extra, "keylen", crypto::Salting::kMaxKeyLength)});
}

std::string sign_wampcra(const std::string& secret, const Value& extra) {
  return to_base64(crypto::hmac_sha256(wampcra_key(secret, extra), text_in(extra, "challenge")));
}

std::string private_key_from(const std::string& secret) {
  const std::optional<std::string> key = crypto::from_hex(secret);
  if (key && key->size() == crypto::kEd25519KeySize) return *key;
  throw Error(kInvalidArgument, "the secret for cryptosign must be 64 hex digits");
}

// Returns the signature followed by the signed challenge, in hex.
std::string sign_cryptosign(const std::string& secret, const Value& extra) {
  const std::optional<std::string> challenge = crypto::from_hex(text_in(extra, "challenge"));
  if (!challenge || challenge->size() != kChallengeSize) throw bad_challenge("challenge");
  return crypto::to_hex(crypto::sign_ed25519(private_key_from(secret), *challenge) + *challenge);
}

}  // namespace

void add_login_details(const ClientOptions& options, Value& details) {
  const std::string& method = options.authmethod;
  const bool needs_secret = method == "ticket" || method == "wampcra" || method == "cryptosign";
  if (needs_secret == options.secret.empty()) {
    throw Error(kInvalidArgument,
                needs_secret ? "the authmethod " + method + " needs a secret"
                             : "a secret needs the authmethod ticket, wampcra or cryptosign");
  }
  if (!method.empty()) details["authmethods"] = Value::array({method});
  if (method != "cryptosign") return;
  const std::string key = crypto::ed25519_public_key(private_key_from(options.secret));
  details["authextra"]["pubkey"] = crypto::to_hex(key);
}

std::string answer_challenge(const ClientOptions& options, const wamp::Challenge& challenge) {
  // Answer only the method that we offered. Otherwise a router could obtain a password or a private
  // key by asking for a ticket.
  if (challenge.method == options.authmethod) {
    if (challenge.method == "ticket") return options.secret;
    if (challenge.method == "wampcra") return sign_wampcra(options.secret, challenge.extra);
    if (challenge.method == "cryptosign") return sign_cryptosign(options.secret, challenge.extra);
  }
  throw Error(kProtocolViolation, "the router sent a CHALLENGE for " + quote(challenge.method) +
                                      ", which the client did not offer to answer");
}

}  // namespace spillway::client
