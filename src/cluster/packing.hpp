// The compact encoding of what the logs and the store keep in NATS. Integers are little-endian
// base-128 varints. Strings and collections are prefixed by their size, and a variant by its index.
// A struct is its fields, in the order of its fields_of(). Any thread may use these.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "wamp/messages/payload.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::cluster {

// A struct provides either a method fields(), or a function fields_of() in its own namespace.
template <class T>
requires requires(T& record) { record.fields(); }
auto fields_of(T& record) { return record.fields(); }
template <class A, class B>
auto fields_of(std::pair<A, B>& it) {
  return std::tie(it.first, it.second);
}

template <class T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept HasFields = requires(T& record) {
  fields_of(record);
};

class Packer {
 public:
  template <Integer T>
  void put(T value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
    bytes.push_back(static_cast<char>(rest));
  }
  template <class Rep, class Period>
  void put(std::chrono::duration<Rep, Period> duration) {
    put(duration.count());
  }
  template <class AnyClock, class Unit>
  void put(std::chrono::time_point<AnyClock, Unit> time) {
    put(time.time_since_epoch());
  }
  void put(std::string_view text) {
    put(text.size());
    bytes += text;
  }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const wamp::OwnedPayload& payload) {
    put_all(payload.view().serializer, payload.view().args, payload.view().kwargs);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    put(value.index());
    std::visit([this](const auto& one) { this->put(one); }, value);
  }
  template <class A, class B>
  void put(const std::pair<const A, B>& item) {
    put_all(item.first, item.second);
  }
  template <class T>
  requires requires(const T& items) { items.begin(); }
  void put(const T& items) {
    put(items.size());
    for (const auto& item : items) put(item);
  }
  // The cast lets one list of fields serve for both reading and writing.
  template <HasFields T>
  void put(const T& record) {
    std::apply([this](const auto&... fields) { this->put_all(fields...); },
               fields_of(const_cast<T&>(record)));
  }
  template <class... Ts>
  void put_all(const Ts&... values) {
    (put(values), ...);
  }

  std::string bytes;
};

// No time, and no duration in microseconds, has more ticks than this, so that sums of a few cannot
// overflow. It is 36,000 years.
inline constexpr std::int64_t kMaxTicks = std::int64_t{1} << 60;

// After the first error it yields zeros. The views that it yields point into the input.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  bool is_intact() const { return !failed_; }
  // No error occurred, and no input is left.
  bool is_whole() const { return !failed_ && rest_.empty(); }

  template <Integer T>
  void get(T& value) {
    value = static_cast<T>(next_number());
  }
  template <class Rep, class Period>
  void get(std::chrono::duration<Rep, Period>& duration) {
    const auto ticks = static_cast<std::int64_t>(next_number());
    if (std::is_same_v<Period, std::micro> && (ticks < -kMaxTicks || ticks > kMaxTicks)) {
      return fail();
    }
    duration = std::chrono::duration<Rep, Period>{ticks};
  }
  template <class AnyClock, class Unit>
  void get(std::chrono::time_point<AnyClock, Unit>& time) {
    time = std::chrono::time_point<AnyClock, Unit>{next<Unit>()};
  }
  void get(std::string_view& view) { view = next_text(); }
  void get(std::string& text) { text = next_text(); }
  void get(wamp::OwnedPayload& payload) {
    const std::uint64_t serializer = next_number();
    if (serializer >= wamp::kSerializers.size()) return fail();
    const std::string_view args = next_text();
    payload = wamp::OwnedPayload({wamp::kSerializers[serializer], args, next_text()});
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) get(value.emplace());
  }
  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    std::uint64_t index = next_number();
    if (!((index-- == 0 && (get(value.template emplace<Ts>()), true)) || ...)) fail();
  }
  template <class T>
  requires requires(T& items) { items.begin(); }
  void get(T& items) {
    for (std::uint64_t count = next_number(); count > 0 && !failed_; --count) {
      if constexpr (requires { typename T::mapped_type; }) {
        auto key = next<typename T::key_type>();
        get(items[std::move(key)]);
      } else {
        items.insert(items.end(), next<typename T::value_type>());
      }
    }
  }
  template <HasFields T>
  void get(T& record) {
    std::apply([this](auto&... fields) { this->get_all(fields...); }, fields_of(record));
  }
  template <class... Ts>
  void get_all(Ts&... values) {
    (get(values), ...);
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  void fail() {
    failed_ = true;
    rest_ = {};
  }
  std::uint64_t next_number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }
  std::string_view next_text() {
    const std::uint64_t size = next_number();
    if (size > rest_.size()) fail();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace spillway::cluster
