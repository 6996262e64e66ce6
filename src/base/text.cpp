#include "base/text.hpp"

#include <openssl/bn.h>
#include <openssl/evp.h>
#include <simdjson.h>

#include <memory>
#include <new>

namespace spillway {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* mutable_bytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

using OwnedBignum = std::unique_ptr<BIGNUM, decltype(&BN_free)>;

OwnedBignum own(BIGNUM* number) {
  if (number == nullptr) throw std::bad_alloc();
  return {number, &BN_free};
}

}  // namespace

bool is_long_utf8(std::string_view text) {
  return simdjson::validate_utf8(text.data(), text.size());
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(mutable_bytes(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  // Checked here, because OpenSSL decodes '=' as zero anywhere, and skips blanks at either end.
  const std::size_t first_pad = text.find('=');
  const std::string_view padding =
      first_pad == std::string_view::npos ? "" : text.substr(first_pad);
  if (text.size() % 4 != 0 || !std::string_view{"=="}.starts_with(padding)) return std::nullopt;

  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      EVP_DecodeBlock(mutable_bytes(bytes), bytes_of(text), static_cast<int>(text.size()));
  if (size != static_cast<int>(bytes.size())) return std::nullopt;
  bytes.resize(bytes.size() - padding.size());
  return bytes;
}

std::optional<std::string> to_decimal(const Bignum& number) {
  // A byte makes more than two digits.
  if (number.magnitude.size() > kMaxIntegerDigits / 2) return std::nullopt;
  const auto value = own(
      BN_bin2bn(bytes_of(number.magnitude), static_cast<int>(number.magnitude.size()), nullptr));
  if (number.negative) {
    BN_add_word(value.get(), 1);
    BN_set_negative(value.get(), 1);
  }
  const auto release = [](char* text) { OPENSSL_free(text); };
  const std::unique_ptr<char, decltype(release)> digits{BN_bn2dec(value.get())};
  if (!digits) throw std::bad_alloc();
  std::string text = digits.get();
  if (text.size() > kMaxIntegerDigits + (number.negative ? 1 : 0)) return std::nullopt;
  return text;
}

Bignum from_decimal(std::string_view digits) {
  Bignum number{.negative = digits.starts_with('-')};
  BIGNUM* parsed = nullptr;
  BN_dec2bn(&parsed, std::string{digits.substr(number.negative ? 1 : 0)}.c_str());
  const auto value = own(parsed);
  if (number.negative) BN_sub_word(value.get(), 1);
  number.magnitude.resize(static_cast<std::size_t>(BN_num_bytes(value.get())));
  BN_bn2bin(value.get(), mutable_bytes(number.magnitude));
  return number;
}

}  // namespace spillway
