// A point in time, which MessagePack and CBOR have a type for and JSON writes as text. Any thread
// may call these.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::wamp {

struct Timestamp {
  static constexpr std::uint32_t kNanosPerSecond = 1'000'000'000;

  std::int64_t seconds = 0;  // since 1970, in UTC
  std::uint32_t nanos = 0;
  std::string_view source;  // the sender's own text for it, if it sent one

  std::chrono::sys_time<std::chrono::microseconds> to_time() const {
    return std::chrono::sys_seconds{std::chrono::seconds{seconds}} +
           std::chrono::microseconds{nanos / 1000};
  }
};

// These return nullopt for an invalid time, or one outside the range of JavaScript's Date.
std::optional<Timestamp> timestamp_from(std::int64_t seconds, std::uint32_t nanos);
std::optional<Timestamp> timestamp_from(double seconds);
std::optional<Timestamp> parse_rfc3339(std::string_view text);

// As JavaScript's toISOString() writes it, with six or nine decimals where three are too few.
std::string to_iso8601(const Timestamp& time);
// To the millisecond.
std::string to_iso8601_ms(std::chrono::sys_time<std::chrono::microseconds> time);

}  // namespace spillway::wamp
