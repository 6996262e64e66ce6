// Reads the keys of a JWKS or of a PEM file. Any thread may call these.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "auth/tokens/verification_key.hpp"

namespace spillway::auth {

struct Jwks {
  KeySet keys;                       // at least one
  std::vector<std::string> refused;  // why each weak or malformed key was left out
};

// Skips the keys that are meant for encryption or for other algorithms.
Expected<Jwks> read_jwks(std::string_view json, const std::vector<Algorithm>& algorithms);

// Each key must be for one of the algorithms.
Expected<KeySet> read_pem_keys(std::string_view text, const std::vector<Algorithm>& algorithms);

}  // namespace spillway::auth
