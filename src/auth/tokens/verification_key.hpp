// A key that checks tokens' signatures, with the one algorithm that its type implies. Immutable, so
// any thread may use it. A failure never quotes a key.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"

namespace spillway::auth {

enum class Algorithm : std::uint8_t { hs256, rs256, es256, eddsa };

inline constexpr std::array<std::string_view, 4> kAlgorithmNames{"HS256", "RS256", "ES256",
                                                                 "EdDSA"};

constexpr std::string_view name_of(Algorithm algorithm) {
  return kAlgorithmNames[static_cast<std::size_t>(algorithm)];
}

// Nullopt for a JWK whose type or curve has none of the four.
std::optional<Algorithm> algorithm_of_jwk(const Value& jwk);

class VerificationKey {
 public:
  // These refuse a weak key, and a private one.
  static Expected<VerificationKey> from_secret(std::string secret);
  static Expected<VerificationKey> from_jwk(const Value& jwk);
  // Takes one public key or certificate.
  static Expected<VerificationKey> from_pem(std::string_view pem);

  Algorithm algorithm() const { return algorithm_; }
  // Its `kid`, or empty.
  const std::string& id() const { return id_; }
  const std::string& digest() const { return digest_; }

  // Only for a token whose form and header have been checked, as check_signature() does.
  bool verifies(std::string_view token) const;

 private:
  Algorithm algorithm_ = Algorithm::hs256;
  std::string id_;
  std::string digest_;
  std::string secret_;
  std::shared_ptr<void> public_key_;  // the library's JWK
};

using KeySet = std::vector<VerificationKey>;

}  // namespace spillway::auth
