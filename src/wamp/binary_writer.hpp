// Writes MessagePack or CBOR, which differ only in how they spell each item. Text must already be
// valid UTF-8.
#pragma once

#include <algorithm>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <msgpack/pack.hpp>
#include <string_view>

#include "wamp/buffer.hpp"
#include "wamp/cbor.hpp"
#include "wamp/sink.hpp"
#include "wamp/text.hpp"

namespace spillway::wamp {

template <class Unsigned>
void put_big_endian(Buffer& out, char first, Unsigned value) {
  char* start = out.room(1 + sizeof value);
  *start = first;
  boost::endian::native_to_big_inplace(value);
  std::memcpy(start + 1, &value, sizeof value);
  out.end_at(start + 1 + sizeof value);
}

struct MsgpackSpelling {
  using Packer = msgpack::packer<Buffer>;

  static constexpr std::string_view kEmptyList = "\x90";
  static constexpr std::string_view kEmptyDictionary = "\x80";
  static constexpr char kLongList = '\xdd';
  static constexpr char kLongDictionary = '\xdf';
  // The packer would write a whole-valued float as an integer.
  static constexpr char kDouble = '\xcb';

  static void null(Buffer& out) { Packer{out}.pack_nil(); }
  static void boolean(Buffer& out, bool value) { out.put(value ? '\xc3' : '\xc2'); }
  static void natural(Buffer& out, std::uint64_t value) { Packer{out}.pack_uint64(value); }
  static void negative(Buffer& out, std::int64_t value) { Packer{out}.pack_int64(value); }
  static bool big_integer(Buffer& /*out*/, std::string_view /*digits*/) { return false; }
  static void text(Buffer& out, std::uint32_t size) { Packer{out}.pack_str(size); }
  static void binary(Buffer& out, std::uint32_t size) { Packer{out}.pack_bin(size); }
  static void list(Buffer& out, std::uint32_t size) { Packer{out}.pack_array(size); }
  static void dictionary(Buffer& out, std::uint32_t size) { Packer{out}.pack_map(size); }
};

struct CborSpelling {
  using Major = cbor::Major;

  static constexpr std::string_view kEmptyList = "\x80";
  static constexpr std::string_view kEmptyDictionary = "\xa0";
  static constexpr char kLongList = cbor::first_byte(Major::list, cbor::kFourBytes);
  static constexpr char kLongDictionary = cbor::first_byte(Major::dictionary, cbor::kFourBytes);
  static constexpr char kDouble = cbor::first_byte(Major::simple, cbor::kEightBytes);

  static void null(Buffer& out) { head(out, Major::simple, cbor::kNull); }
  static void boolean(Buffer& out, bool value) {
    head(out, Major::simple, value ? cbor::kTrue : cbor::kFalse);
  }
  static void natural(Buffer& out, std::uint64_t value) { head(out, Major::natural, value); }
  static void negative(Buffer& out, std::int64_t value) {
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

// Sizes are cut to 32 bits, which is harmless: no frame holds more.
template <class Spelling>
class BinaryWriter final : public Sink {
 public:
  // For the encoder, which puts a message together from pieces.
  static constexpr std::string_view kSeparator{};
  static constexpr std::string_view kEmptyList = Spelling::kEmptyList;
  static constexpr std::string_view kEmptyDictionary = Spelling::kEmptyDictionary;
  static constexpr std::string_view kEndOfMessage{};

  explicit BinaryWriter(Buffer& out) : out_(out) {}

  // With its first elements, which are natural numbers.
  template <class... Naturals>
  void begin_message(std::size_t elements, Naturals... first) {
    Spelling::list(out_, static_cast<std::uint32_t>(elements));
    (Spelling::natural(out_, first), ...);
  }
  bool encoded(std::string_view value) {
    out_.put(value);
    return counted();
  }

  bool null() override {
    Spelling::null(out_);
    return counted();
  }
  bool boolean(bool value) override {
    Spelling::boolean(out_, value);
    return counted();
  }
  bool natural(std::uint64_t value) override {
    Spelling::natural(out_, value);
    return counted();
  }
  bool negative(std::int64_t value) override {
    Spelling::negative(out_, value);
    return counted();
  }
  bool big_integer(std::string_view digits) override {
    return Spelling::big_integer(out_, digits) && counted();
  }
  bool real(double value) override {
    put_big_endian(out_, Spelling::kDouble, std::bit_cast<std::uint64_t>(value));
    return counted();
  }
  bool text(std::string_view value) override { return key(value) && counted(); }
  bool binary(std::string_view value) override {
    Spelling::binary(out_, static_cast<std::uint32_t>(value.size()));
    return encoded(value);
  }
  bool begin_list() override { return open(); }
  bool end_list() override { return close(Spelling::list, Spelling::kLongList); }
  bool begin_dictionary() override { return open(); }
  bool key(std::string_view name) override {
    Spelling::text(out_, static_cast<std::uint32_t>(name.size()));
    out_.put(name);
    return true;
  }
  bool end_dictionary() override { return close(Spelling::dictionary, Spelling::kLongDictionary); }

 private:
  // A container's size is known only at its end, so it starts with room for the longest header.
  static constexpr std::size_t kLongHeader = 5;
  // Content past this size is not worth moving to save four bytes, at every level of nesting.
  static constexpr std::size_t kMaxMove = 16 << 10;

  struct Open {
    std::size_t header;
    std::uint32_t outer_count;
  };

  bool counted() {
    ++count_;
    return true;
  }
  bool open() {
    open_.push_back({out_.size(), count_});
    count_ = 0;
    out_.end_at(out_.room(kLongHeader) + kLongHeader);
    return true;
  }
  bool close(void (*put_shortest_header)(Buffer&, std::uint32_t), char long_form) {
    const Open container = open_.back();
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
    return counted();
  }

  Buffer& out_;
  std::uint32_t count_ = 0;
  boost::container::small_vector<Open, 16> open_;
};

using MsgpackWriter = BinaryWriter<MsgpackSpelling>;
using CborWriter = BinaryWriter<CborSpelling>;

}  // namespace spillway::wamp
