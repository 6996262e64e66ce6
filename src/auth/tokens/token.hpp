// Parses a JSON Web Token, and finds the configured key that signed it. Any thread may call these.
// A refusal may quote a field of the token, but never the token.
#pragma once

#include <cstdint>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "auth/tokens/issuer.hpp"
#include "base/expected.hpp"

namespace spillway::auth {

// Bounds the work for one token where it, or the keys, have no `kid`.
inline constexpr std::size_t kMaxKeysTried = 8;

struct TokenRefusal {
  enum class Kind : std::uint8_t {
    foreign,      // no token of a configured issuer, so an authenticator may know it
    invalid,      // its header or its signature
    claims,       // it is well signed, but expired, or not meant for this realm
    unavailable,  // it could not be checked, which will pass
  };

  Kind kind;
  std::string cause;
  const Issuer* needs_keys_of = nullptr;  // set if newer keys might accept it
};

// A token whose signature is good, and whose claims are yet to be checked.
struct SignedToken {
  const Issuer* issuer;
  Value claims;
  std::string key_digest;
};

// The results point into `issuers`.
Expected<SignedToken, TokenRefusal> check_signature(std::string_view token,
                                                    const std::vector<Issuer>& issuers);
// Null if the claims' `iss` is none of theirs.
const Issuer* issuer_of(const Value& claims, const std::vector<Issuer>& issuers);

// Whether the digest is that of a key, or of a URL, that the issuer still has.
bool has_key(const Issuer& issuer, const std::string& key_digest);

std::string to_base64url(std::string_view bytes);
// Accepts only what to_base64url() writes, so that no two texts have the same bytes.
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace spillway::auth
