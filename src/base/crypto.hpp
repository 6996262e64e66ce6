// Cryptographic primitives for authentication, built on OpenSSL. Any thread may call these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::crypto {

// The PBKDF2 parameters with which a WAMP-CRA client derives its key from its password.
struct Salting {
  static constexpr std::uint32_t kMaxIterations = 10'000'000;
  static constexpr std::uint32_t kMaxKeyLength = 256;

  std::string salt;
  std::uint32_t iterations = 1000;
  std::uint32_t keylen = 32;
};

inline constexpr std::size_t kEd25519KeySize = 32;
inline constexpr std::size_t kSignatureSize = 64;

std::string random_bytes(std::size_t count);
std::string sha256(std::string_view bytes);
// The first 64 bits of the SHA-256 digest.
std::uint64_t fingerprint(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// Takes the same time wherever the strings differ.
bool constant_time_equal(std::string_view a, std::string_view b);

// WAMP-CRA's salted key: the base64 text of PBKDF2's bytes.
std::string derive_key(std::string_view password, const Salting& salting);
// Whether the text has the form of derive_key()'s result.
bool is_derived_key(std::string_view text, const Salting& salting);

// These two take a private key of kEd25519KeySize bytes.
std::string ed25519_public_key(std::string_view private_key);
std::string sign_ed25519(std::string_view private_key, std::string_view message);
bool verify_ed25519(std::string_view public_key, std::string_view message,
                    std::string_view signature);

std::string to_hex(std::string_view bytes);
// Accepts upper or lower case, with or without colons between the bytes.
std::optional<std::string> from_hex(std::string_view text);
// Normalises hex to the form that to_hex() writes. Returns nullopt unless it encodes `size` bytes.
std::optional<std::string> canonical_hex(std::string_view text, std::size_t size);

}  // namespace spillway::crypto
