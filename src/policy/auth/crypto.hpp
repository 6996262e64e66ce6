// The cryptography of logins, by way of OpenSSL. Any thread may call these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/auth/settings.hpp"

namespace spillway::policy::auth {

inline constexpr std::size_t kPublicKeySize = 32;
inline constexpr std::size_t kSignatureSize = 64;

std::string random_bytes(std::size_t count);
std::string sha256(std::string_view bytes);
// The first 64 bits of that digest.
std::uint64_t fingerprint(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// In a time that says nothing of where they differ.
bool same_secret(std::string_view a, std::string_view b);

// WAMP-CRA's salted key: the base64 text of PBKDF2's bytes.
std::string derive_key(std::string_view password, const Salting& salting);
// Whether the text has the form of derive_key()'s result.
bool is_derived_key(std::string_view text, const Salting& salting);

bool verify_ed25519(std::string_view public_key, std::string_view message,
                    std::string_view signature);

std::string to_hex(std::string_view bytes);
// In either case, with or without colons between the bytes.
std::optional<std::string> from_hex(std::string_view text);
// As to_hex() would write it, if the text stands for `size` bytes.
std::optional<std::string> canonical_hex(std::string_view text, std::size_t size);

}  // namespace spillway::policy::auth
