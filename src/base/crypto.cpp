#include "base/crypto.hpp"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <boost/endian/conversion.hpp>

#include <memory>
#include <stdexcept>

#include "base/log.hpp"
#include "base/text.hpp"

namespace spillway::crypto {
namespace {

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

// Throws on failure, because continuing with a zeroed buffer would admit any client.
void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(fmt::format("OpenSSL cannot provide {}", what));
}

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using DigestContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

Key private_key_of(std::string_view bytes) {
  return {EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, in(bytes), bytes.size()),
          EVP_PKEY_free};
}

}  // namespace

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(out(bytes), static_cast<int>(count)) == 1, "random bytes");
  return bytes;
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require(SHA256(in(bytes), bytes.size(), out(digest)) != nullptr, "SHA-256");
  return digest;
}

std::uint64_t fingerprint(std::string_view bytes) {
  const std::string digest = sha256(bytes);
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(digest.data()));
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), in(bytes), bytes.size(),
               out(digest), nullptr) != nullptr,
          "HMAC");
  return digest;
}

bool constant_time_equal(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(sha256(a).data(), sha256(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string derive_key(std::string_view password, const Salting& salting) {
  std::string key(salting.keylen, '\0');
  require(
      PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), in(salting.salt),
                        static_cast<int>(salting.salt.size()), static_cast<int>(salting.iterations),
                        EVP_sha256(), static_cast<int>(key.size()), out(key)) == 1,
      "PBKDF2");
  return to_base64(key);
}

bool is_derived_key(std::string_view text, const Salting& salting) {
  const auto bytes = from_base64(text);
  return bytes && bytes->size() == salting.keylen;
}

std::string ed25519_public_key(std::string_view private_key) {
  const Key key = private_key_of(private_key);
  std::string bytes(kEd25519KeySize, '\0');
  std::size_t size = bytes.size();
  require(key && EVP_PKEY_get_raw_public_key(key.get(), out(bytes), &size) == 1, "Ed25519");
  return bytes;
}

std::string sign_ed25519(std::string_view private_key, std::string_view message) {
  const Key key = private_key_of(private_key);
  const DigestContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string bytes(kSignatureSize, '\0');
  std::size_t size = bytes.size();
  require(key && context &&
              EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
              EVP_DigestSign(context.get(), out(bytes), &size, in(message), message.size()) == 1,
          "Ed25519");
  return bytes;
}

bool verify_ed25519(std::string_view public_key, std::string_view message,
                    std::string_view signature) {
  const Key key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, in(public_key), public_key.size()),
      EVP_PKEY_free);
  const DigestContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool valid =
      key && context &&
      EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestVerify(context.get(), in(signature), signature.size(), in(message),
                       message.size()) == 1;
  // TLS connections on this thread share OpenSSL's error queue.
  ERR_clear_error();
  return valid;
}

std::string to_hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(in(bytes), in(bytes) + bytes.size(), ""));
}

std::optional<std::string> from_hex(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  std::string bytes(text.size() / 2, '\0');
  std::size_t size = 0;
  if (OPENSSL_hexstr2buf_ex(out(bytes), bytes.size(), &size, std::string(text).c_str(), ':') != 1) {
    ERR_clear_error();
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::optional<std::string> canonical_hex(std::string_view text, std::size_t size) {
  const auto bytes = from_hex(text);
  if (!bytes || bytes->size() != size) return std::nullopt;
  return to_hex(*bytes);
}

}  // namespace spillway::crypto
