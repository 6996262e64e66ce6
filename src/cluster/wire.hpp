// The encoding of link messages, and of the cluster state's entries and keys: big-endian integers
// and length-prefixed strings. Unlike in packing.hpp, integers have a fixed width, so a message's
// size is known before it is written, and keys sort. Any thread may use it.
#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <exception>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace spillway::cluster::wire {

template <class T>
concept Number = (std::is_integral_v<T> || std::is_enum_v<T>)&&!std::is_same_v<T, bool>;

template <Number T>
constexpr std::size_t size_of(T /*number*/) {
  return sizeof(T);
}
inline std::size_t size_of(std::string_view text) { return sizeof(std::uint32_t) + text.size(); }

template <Number T>
char* write(char* at, T number) {
  boost::endian::endian_store<T, sizeof(T), boost::endian::order::big>(
      reinterpret_cast<unsigned char*>(at), number);
  return at + sizeof(T);
}
inline char* write(char* at, std::string_view text) {
  at = write(at, static_cast<std::uint32_t>(text.size()));
  return at + text.copy(at, text.size());
}

constexpr std::uint8_t flag(bool value) { return value ? 1 : 0; }

template <class... Fields>
void put(std::string& bytes, const Fields&... fields) {
  const std::size_t before = bytes.size();
  bytes.resize(before + (size_of(fields) + ...));
  char* at = bytes.data() + before;
  ((at = write(at, fields)), ...);
}

template <class... Fields>
std::string join(const Fields&... fields) {
  std::string bytes;
  put(bytes, fields...);
  return bytes;
}

// MessagePack, for data off the hot path. Null is encoded as no bytes.
inline std::string pack(const Value& value) {
  std::string bytes;
  if (!value.is_null()) Value::to_msgpack(value, bytes);
  return bytes;
}
// Also returns null if the bytes are damaged.
inline Value unpack(std::string_view bytes) {
  if (bytes.empty()) return {};
  Value value = Value::from_msgpack(bytes, true, false);
  return value.is_discarded() ? Value() : value;
}

// Thrown by the handler of a link message that it cannot use.
struct DamagedMessage : std::exception {
  const char* what() const noexcept override { return "a field is missing or out of range"; }
};

// Reading past the end yields zeros and empty strings, and makes intact() false.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool intact() const { return intact_; }
  std::string_view rest() const { return rest_; }

  template <Number T>
  T get() {
    const std::string_view bytes = take(sizeof(T));
    if (bytes.empty()) return T{};
    return boost::endian::endian_load<T, sizeof(T), boost::endian::order::big>(
        reinterpret_cast<const unsigned char*>(bytes.data()));
  }
  // For an enumeration whose values run from zero to `last`. Throws DamagedMessage.
  template <Number T>
  T get_up_to(T last) {
    const T value = get<T>();
    require(value <= last);
    return value;
  }
  // Throws DamagedMessage unless the condition holds, and all fields so far were there.
  void require(bool condition) const {
    if (!intact_ || !condition) throw DamagedMessage();
  }
  bool flag() { return get<std::uint8_t>() != 0; }
  std::string_view text() { return take(get<std::uint32_t>()); }

  template <class... Fields>
  void read(Fields&... fields) {
    (read_one(fields), ...);
  }

 private:
  template <Number T>
  void read_one(T& number) {
    number = get<T>();
  }
  void read_one(std::string_view& view) { view = text(); }

  std::string_view take(std::size_t size) {
    intact_ = intact_ && size <= rest_.size();
    if (!intact_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
  bool intact_ = true;
};

}  // namespace spillway::cluster::wire
