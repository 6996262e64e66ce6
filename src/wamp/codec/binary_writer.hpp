// The writer of MessagePack and CBOR, which differ only in the traits that encode each item. Text
// must already be valid UTF-8.
#pragma once

#include <algorithm>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <msgpack/pack.hpp>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "base/short_text.hpp"
#include "base/text.hpp"
#include "wamp/codec/cbor.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

template <class Unsigned>
void put_big_endian(Buffer& out, char first, Unsigned value) {
  char* start = out.prepare(1 + sizeof value);
  *start = first;
  boost::endian::native_to_big_inplace(value);
  std::memcpy(start + 1, &value, sizeof value);
  out.end_at(start + 1 + sizeof value);
}

struct MsgpackTraits {
  using Packer = msgpack::packer<Buffer>;

  static constexpr std::string_view kEmptyList = "\x90";
  static constexpr std::string_view kEmptyDictionary = "\x80";
  static constexpr char kLongList = '\xdd';
  static constexpr char kLongDictionary = '\xdf';
  // The packer would write a whole-valued float as an integer.
  static constexpr char kDouble = '\xcb';
  // Python's reader refuses, by default, a key that is neither text nor bytes.
  static constexpr bool kHasAnyKeys = false;

  static void null(Buffer& out) { Packer{out}.pack_nil(); }
  static void boolean(Buffer& out, bool value) { out.put(value ? '\xc3' : '\xc2'); }
  static void unsigned_integer(Buffer& out, std::uint64_t value) { Packer{out}.pack_uint64(value); }
  static void negative_integer(Buffer& out, std::int64_t value) { Packer{out}.pack_int64(value); }
  static bool big_integer(Buffer& /*out*/, std::string_view /*digits*/) { return false; }
  static void text(Buffer& out, std::uint32_t size) { Packer{out}.pack_str(size); }
  static void binary(Buffer& out, std::uint32_t size) { Packer{out}.pack_bin(size); }
  static void list(Buffer& out, std::uint32_t size) { Packer{out}.pack_array(size); }
  static void dictionary(Buffer& out, std::uint32_t size) { Packer{out}.pack_map(size); }

  // Extension -1, in the shortest of its three forms.
  static void timestamp(Buffer& out, const Timestamp& time) {
    const auto seconds = static_cast<std::uint64_t>(time.seconds);
    if (seconds <= UINT32_MAX && time.nanos == 0) {
      out.put('\xd6');
      put_big_endian(out, '\xff', static_cast<std::uint32_t>(seconds));
    } else if (seconds >> 34 == 0) {
      out.put('\xd7');
      put_big_endian(out, '\xff', std::uint64_t{time.nanos} << 34 | seconds);
    } else {
      out.put("\xc7\x0c");
      put_big_endian(out, '\xff', time.nanos);
      const std::uint64_t big = boost::endian::native_to_big(seconds);
      out.write(reinterpret_cast<const char*>(&big), sizeof big);
    }
  }
};

struct CborTraits {
  using Major = cbor::Major;

  static constexpr std::string_view kEmptyList = "\x80";
  static constexpr std::string_view kEmptyDictionary = "\xa0";
  static constexpr char kLongList = cbor::first_byte(Major::list, cbor::kFourBytes);
  static constexpr char kLongDictionary = cbor::first_byte(Major::dictionary, cbor::kFourBytes);
  static constexpr char kDouble = cbor::first_byte(Major::simple, cbor::kEightBytes);
  static constexpr bool kHasAnyKeys = true;

  static void null(Buffer& out) { head(out, Major::simple, cbor::kNull); }
  static void boolean(Buffer& out, bool value) {
    head(out, Major::simple, value ? cbor::kTrue : cbor::kFalse);
  }
  static void unsigned_integer(Buffer& out, std::uint64_t value) {
    head(out, Major::unsigned_integer, value);
  }
  static void negative_integer(Buffer& out, std::int64_t value) {
    head(out, Major::negative, static_cast<std::uint64_t>(-1 - value));
  }
  static bool big_integer(Buffer& out, std::string_view digits) {
    const Bignum number = from_decimal(digits);
    head(out, Major::tag, number.negative ? cbor::kNegativeBignumTag : cbor::kPositiveBignumTag);
    head(out, Major::bytes, number.magnitude.size());
    out.put(number.magnitude);
    return true;
  }
  static void text(Buffer& out, std::uint32_t size) { head(out, Major::text, size); }
  static void binary(Buffer& out, std::uint32_t size) { head(out, Major::bytes, size); }
  static void list(Buffer& out, std::uint32_t size) { head(out, Major::list, size); }
  static void dictionary(Buffer& out, std::uint32_t size) { head(out, Major::dictionary, size); }

  // As text, which is exact where a float is not. Readers take the tag only for years 1 to 9999.
  static void timestamp(Buffer& out, const Timestamp& time) {
    const std::string written = to_iso8601(time);
    if (written.front() >= '0' && !written.starts_with("0000")) {
      head(out, Major::tag, cbor::kDateTimeTag);
    }
    head(out, Major::text, written.size());
    out.put(written);
  }

  static void head(Buffer& out, Major major, std::uint64_t value) {
    using cbor::first_byte;
    if (value < cbor::kOneByte) {
      out.put(first_byte(major, static_cast<unsigned>(value)));
    } else if (value <= UINT8_MAX) {
      put_big_endian(out, first_byte(major, cbor::kOneByte), static_cast<std::uint8_t>(value));
    } else if (value <= UINT16_MAX) {
      put_big_endian(out, first_byte(major, cbor::kTwoBytes), static_cast<std::uint16_t>(value));
    } else if (value <= UINT32_MAX) {
      put_big_endian(out, first_byte(major, cbor::kFourBytes), static_cast<std::uint32_t>(value));
    } else {
      put_big_endian(out, first_byte(major, cbor::kEightBytes), value);
    }
  }
};

// Sizes are truncated to 32 bits, which is harmless because no frame is larger.
template <class Traits>
class BinaryWriter final : public ValueHandler {
 public:
  // For the encoder, which puts a message together from pieces.
  static constexpr std::string_view kSeparator{};
  static constexpr std::string_view kEmptyList = Traits::kEmptyList;
  static constexpr std::string_view kEmptyDictionary = Traits::kEmptyDictionary;
  static constexpr std::string_view kEndOfMessage{};

  explicit BinaryWriter(Buffer& out) : out_(out) {}

  // Writes the list header and the leading elements, which are unsigned integers.
  template <class... Integers>
  void begin_message(std::size_t elements, Integers... first) {
    Traits::list(out_, static_cast<std::uint32_t>(elements));
    (Traits::unsigned_integer(out_, first), ...);
  }
  bool encoded(std::string_view value) {
    out_.put(value);
    return count_item();
  }

  bool null() override {
    Traits::null(out_);
    return count_item();
  }
  bool boolean(bool value) override {
    Traits::boolean(out_, value);
    return count_item();
  }
  bool unsigned_integer(std::uint64_t value) override {
    Traits::unsigned_integer(out_, value);
    return count_item();
  }
  bool negative_integer(std::int64_t value) override {
    Traits::negative_integer(out_, value);
    return count_item();
  }
  bool big_integer(std::string_view digits) override {
    return Traits::big_integer(out_, digits) && count_item();
  }
  bool floating_point(double value) override {
    put_big_endian(out_, Traits::kDouble, std::bit_cast<std::uint64_t>(value));
    return count_item();
  }
  bool text(std::string_view value) override { return key(value) && count_item(); }
  bool binary(std::string_view value) override {
    Traits::binary(out_, static_cast<std::uint32_t>(value.size()));
    return encoded(value);
  }
  bool begin_list() override { return open(); }
  bool end_list() override { return close(Traits::list, Traits::kLongList); }
  bool begin_dictionary() override { return open(); }
  bool key(std::string_view name) override {
    Traits::text(out_, static_cast<std::uint32_t>(name.size()));
    out_.end_at(copy_short(out_.prepare(name.size()), name));
    return true;
  }
  bool end_dictionary() override { return close(Traits::dictionary, Traits::kLongDictionary); }
  // For a container whose size is known, outside any whose size is not.
  void begin_container(bool has_keys, std::uint32_t size) {
    has_keys ? Traits::dictionary(out_, size) : Traits::list(out_, size);
  }
  void end_container(bool /*has_keys*/) {}
  bool timestamp(const Timestamp& time) override {
    Traits::timestamp(out_, time);
    return count_item();
  }
  // A dictionary counts only its values, so these two undo the count that writing the key adds.
  bool non_string_key() override {
    if (Traits::kHasAnyKeys) --count_;
    return Traits::kHasAnyKeys;
  }
  bool binary_key(std::string_view bytes) override {
    --count_;
    return binary(bytes);
  }

 private:
  // A container's size is known only at its end, so it starts with room for the longest header.
  static constexpr std::size_t kLongHeader = 5;
  // Content past this size is not worth moving to save four bytes, at every level of nesting.
  static constexpr std::size_t kMaxMove = 16 << 10;

  struct OpenContainer {
    std::size_t header;
    std::uint32_t outer_count;
  };

  bool count_item() {
    ++count_;
    return true;
  }
  bool open() {
    open_.push_back({out_.size(), count_});
    count_ = 0;
    out_.end_at(out_.prepare(kLongHeader) + kLongHeader);
    return true;
  }
  bool close(void (*put_shortest_header)(Buffer&, std::uint32_t), char long_form) {
    const OpenContainer container = open_.back();
    open_.pop_back();
    const std::size_t content_size = out_.size() - container.header - kLongHeader;
    Buffer header;
    if (content_size <= kMaxMove) {
      put_shortest_header(header, count_);
    } else {
      put_big_endian(header, long_form, count_);
    }
    char* start = out_.data() + container.header;
    char* content = std::copy_n(header.data(), header.size(), start);
    if (header.size() < kLongHeader) std::memmove(content, start + kLongHeader, content_size);
    out_.end_at(content + content_size);
    count_ = container.outer_count;
    return count_item();
  }

  Buffer& out_;
  std::uint32_t count_ = 0;
  boost::container::small_vector<OpenContainer, 16> open_;
};

using MsgpackWriter = BinaryWriter<MsgpackTraits>;
using CborWriter = BinaryWriter<CborTraits>;

}  // namespace spillway::wamp
