#include "auth/login_challenge.hpp"

#include <algorithm>
#include <ctime>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/signed_request.hpp"
#include "wamp/codec/timestamp.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kNonceSize = 32;
// Ed25519's base point. Verifying against it takes as long as against a real key.
constexpr std::string_view kDecoyKey =
    "5866666666666666666666666666666666666666666666666666666666666666";

// Returns an empty string if the connection has no such binding.
std::string channel_id(std::string_view binding, const policy::PeerInfo& peer) {
  if (!peer.credentials) return {};
  const policy::Credentials& tls = *peer.credentials;
  if (binding == "tls-unique" && !tls.tls_unique.empty()) return crypto::sha256(tls.tls_unique);
  if (binding == "tls-exporter" && tls.tls_exporter.size() == kNonceSize) return tls.tls_exporter;
  return {};
}

// The role and the provider are placeholders, because real ones would reveal which users exist.
std::string cra_challenge(const ClaimedIdentity& claim, SessionId session) {
  const Value fields{{"authid", claim.authid},
                     {"authrole", "user"},
                     {"authmethod", "wampcra"},
                     {"authprovider", "spillway"},
                     {"nonce", to_base64(crypto::random_bytes(kNonceSize))},
                     {"timestamp", wamp::to_iso8601({.seconds = std::time(nullptr)})},
                     {"session", session}};
  return fields.dump(-1, ' ', /*ensure_ascii=*/true, Value::error_handler_t::replace);
}

}  // namespace

LoginChallenge::LoginChallenge(const ClaimedIdentity& claim, SessionId session,
                               const std::optional<crypto::Salting>& salting,
                               std::string_view binding, const policy::PeerInfo& peer)
    : method_(claim.method), signed_request_(peer.signed_request) {
  if (method_ == Method::wampcra) {
    message_ = cra_challenge(claim, session);
    extra_["challenge"] = message_;
    if (salting) {
      extra_["salt"] = salting->salt;
      extra_["iterations"] = salting->iterations;
      extra_["keylen"] = salting->keylen;
    }
  } else if (method_ == Method::cryptosign) {
    message_ = crypto::random_bytes(kNonceSize);
    const std::string channel = channel_id(binding, peer);
    extra_["challenge"] = crypto::to_hex(message_);
    extra_["channel_binding"] = channel.empty() ? Value() : Value(binding);
    std::ranges::transform(channel, message_, message_.begin(), std::bit_xor<char>());
  }
}

std::optional<std::string> LoginChallenge::check(const std::optional<UserRecord>& record,
                                                 std::string_view signature) const {
  if (method_ == Method::cryptosign) return check_cryptosign(record, signature);
  std::string secret = record ? record->secret : "nobody's secret";
  if (signed_request_) {
    return signed_request_->verify(secret) && record ? std::optional(secret) : std::nullopt;
  }
  const std::string expected =
      method_ == Method::ticket ? secret : to_base64(crypto::hmac_sha256(secret, message_));
  if (crypto::constant_time_equal(expected, signature) && record) return secret;
  return std::nullopt;
}

std::optional<std::string> LoginChallenge::check_cryptosign(const std::optional<UserRecord>& record,
                                                            std::string_view signature) const {
  // The signature is followed by the message, which some clients omit.
  auto bytes = crypto::from_hex(signature);
  if (!bytes || bytes->size() < crypto::kSignatureSize) return std::nullopt;
  if (bytes->size() > crypto::kSignatureSize && bytes->substr(crypto::kSignatureSize) != message_) {
    return std::nullopt;
  }
  bytes->resize(crypto::kSignatureSize);
  const auto keys = record ? record->public_keys : std::vector{std::string(kDecoyKey)};
  for (const std::string& key : keys) {
    if (crypto::verify_ed25519(crypto::from_hex(key).value_or(""), message_, *bytes) && record)
      return key;
  }
  return std::nullopt;
}

}  // namespace spillway::auth
