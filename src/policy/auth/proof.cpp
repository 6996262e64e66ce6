#include "policy/auth/proof.hpp"

#include <spdlog/fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <functional>

#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "wamp/text.hpp"

namespace spillway::policy::auth {
namespace {

constexpr std::size_t kNonceSize = 32;
// Ed25519's base point: checking against it costs what a real key does.
constexpr std::string_view kDecoyKey =
    "5866666666666666666666666666666666666666666666666666666666666666";

// Empty where the connection has no such binding.
std::string channel_id(std::string_view binding, const PeerInfo& peer) {
  if (!peer.credentials) return {};
  const Credentials& tls = *peer.credentials;
  if (binding == "tls-unique" && !tls.tls_unique.empty()) return sha256(tls.tls_unique);
  if (binding == "tls-exporter" && tls.tls_exporter.size() == kNonceSize) return tls.tls_exporter;
  return {};
}

// The role and the provider are placeholders, as the real ones would show who exists.
std::string cra_challenge(const Claim& claim, SessionId session) {
  const Value fields{
      {"authid", claim.authid},
      {"authrole", "user"},
      {"authmethod", "wampcra"},
      {"authprovider", "spillway"},
      {"nonce", wamp::to_base64(random_bytes(kNonceSize))},
      {"timestamp", fmt::format("{:%Y-%m-%dT%H:%M:%S}.000Z", fmt::gmtime(std::time(nullptr)))},
      {"session", session}};
  return fields.dump(-1, ' ', /*ensure_ascii=*/true, Value::error_handler_t::replace);
}

}  // namespace

Proof::Proof(const Claim& claim, SessionId session, const std::optional<Salting>& salting,
             std::string_view binding, const PeerInfo& peer)
    : method_(claim.method) {
  if (method_ == Method::wampcra) {
    message_ = cra_challenge(claim, session);
    challenge_["challenge"] = message_;
    if (salting) {
      challenge_["salt"] = salting->salt;
      challenge_["iterations"] = salting->iterations;
      challenge_["keylen"] = salting->keylen;
    }
  } else if (method_ == Method::cryptosign) {
    message_ = random_bytes(kNonceSize);
    const std::string channel = channel_id(binding, peer);
    challenge_["challenge"] = to_hex(message_);
    challenge_["channel_binding"] = channel.empty() ? Value() : Value(binding);
    std::ranges::transform(channel, message_, message_.begin(), std::bit_xor<char>());
  }
}

std::optional<std::string> Proof::check(const std::optional<Candidate>& candidate,
                                        std::string_view signature) const {
  if (method_ == Method::cryptosign) return check_keys(candidate, signature);
  const std::string secret = candidate ? candidate->secret : "nobody's secret";
  const std::string expected =
      method_ == Method::ticket ? secret : wamp::to_base64(hmac_sha256(secret, message_));
  if (same_secret(expected, signature) && candidate) return secret;
  return std::nullopt;
}

std::optional<std::string> Proof::check_keys(const std::optional<Candidate>& candidate,
                                             std::string_view signature) const {
  // The signature, and then the message, which some clients leave out.
  auto bytes = from_hex(signature);
  if (!bytes || bytes->size() < kSignatureSize) return std::nullopt;
  if (bytes->size() > kSignatureSize && bytes->substr(kSignatureSize) != message_) {
    return std::nullopt;
  }
  bytes->resize(kSignatureSize);
  const auto keys = candidate ? candidate->public_keys : std::vector{std::string(kDecoyKey)};
  for (const std::string& key : keys) {
    if (verify_ed25519(from_hex(key).value_or(""), message_, *bytes) && candidate) return key;
  }
  return std::nullopt;
}

}  // namespace spillway::policy::auth
