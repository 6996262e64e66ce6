// The numbers in stored blobs: fixed ones have the least significant byte first, and varints are
// LEB128. Any thread may use it.
#pragma once

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/checksum.hpp"

namespace spillway::store::sqlite {

inline constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

template <class T>
void store_fixed(char* bytes, T value) {
  value = boost::endian::native_to_little(value);
  std::memcpy(bytes, &value, sizeof value);
}

template <class T>
T load_fixed(const char* bytes) {
  T value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return boost::endian::little_to_native(value);
}

template <class T>
void put_fixed(std::string& bytes, T value) {
  std::array<char, sizeof value> stored{};
  store_fixed(stored.data(), value);
  bytes.append(stored.data(), stored.size());
}

inline void put_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes.push_back(static_cast<char>(value | 0x80U));
  bytes.push_back(static_cast<char>(value));
}

// Overwrites the 8 bytes at `start` with the checksum of all that follows them.
inline void write_checksum(std::string& bytes, std::size_t start, std::uint64_t seed) {
  store_fixed(&bytes[start],
              checksum_of(std::string_view(bytes).substr(start + kChecksumBytes), seed));
}

// What follows the checksum that `bytes` starts with, or nullopt if it does not match.
inline std::optional<std::string_view> checked(std::string_view bytes, std::uint64_t seed) {
  if (bytes.size() < kChecksumBytes) return std::nullopt;
  const std::string_view rest = bytes.substr(kChecksumBytes);
  if (load_fixed<std::uint64_t>(bytes.data()) != checksum_of(rest, seed)) return std::nullopt;
  return rest;
}

// The checksum of a row's numbers. `seed` is that of its texts.
template <class... Numbers>
std::uint64_t checksum_of_numbers(std::uint64_t seed, Numbers... numbers) {
  std::string bytes;
  (put_fixed(bytes, static_cast<std::uint64_t>(numbers)), ...);
  return checksum_of(bytes, seed);
}

// Takes values from the front of bytes that may be damaged. Past their end it gives zeros and
// shortened texts, which a checksum then refuses.
class Decoder {
 public:
  Decoder() = default;
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::uint64_t size) {
    const std::string_view taken(rest_.data(), std::min<std::uint64_t>(size, rest_.size()));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <class T>
  T fixed() {
    const std::string_view taken = bytes(sizeof(T));
    return taken.size() == sizeof(T) ? load_fixed<T>(taken.data()) : T{0};
  }
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace spillway::store::sqlite
