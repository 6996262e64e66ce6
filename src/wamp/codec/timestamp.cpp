#include "wamp/codec/timestamp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <ctime>

namespace spillway::wamp {
namespace {

constexpr std::int64_t kMaxDateSeconds = 8'640'000'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// In `schema`, 0 stands for a digit.
bool begins_like(std::string_view text, std::string_view schema) {
  return text.size() >= schema.size() &&
         std::equal(schema.begin(), schema.end(), text.begin(), [](char wanted, char c) {
           return wanted == '0' ? is_digit(c)
                                : c == wanted || (wanted == 'T' && (c == 't' || c == ' '));
         });
}

int number_at(std::string_view text, std::size_t start, std::size_t digits = 2) {
  int value = 0;
  for (const char c : text.substr(start, digits)) value = value * 10 + (c - '0');
  return value;
}

std::optional<std::chrono::minutes> parse_offset(std::string_view text) {
  if (text == "Z" || text == "z") return std::chrono::minutes{0};
  if (text.size() != 6 || !(begins_like(text, "+00:00") || begins_like(text, "-00:00")) ||
      number_at(text, 1) > 23 || number_at(text, 4) > 59) {
    return std::nullopt;
  }
  const std::chrono::minutes offset{number_at(text, 1) * 60 + number_at(text, 4)};
  return text.front() == '-' ? -offset : offset;
}

}  // namespace

std::optional<Timestamp> timestamp_from(std::int64_t seconds, std::uint32_t nanos) {
  if (seconds < -kMaxDateSeconds || seconds > kMaxDateSeconds ||
      nanos >= Timestamp::kNanosPerSecond) {
    return std::nullopt;
  }
  return Timestamp{seconds, nanos, {}};
}

std::optional<Timestamp> timestamp_from(double seconds) {
  if (!(std::abs(seconds) <= static_cast<double>(kMaxDateSeconds))) return std::nullopt;
  // JavaScript divides milliseconds by 1000, and Python has microseconds. Finer digits are noise.
  const std::int64_t per_second = std::round(seconds * 1e3) / 1e3 == seconds ? 1'000 : 1'000'000;
  const double whole = std::floor(seconds);
  const std::int64_t ticks = std::llround((seconds - whole) * static_cast<double>(per_second));
  const std::int64_t nanos = ticks % per_second * (Timestamp::kNanosPerSecond / per_second);
  return timestamp_from(static_cast<std::int64_t>(whole) + ticks / per_second,
                        static_cast<std::uint32_t>(nanos));
}

std::optional<Timestamp> parse_rfc3339(std::string_view text) {
  namespace chrono = std::chrono;
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!begins_like(text, kShape)) return std::nullopt;
  const chrono::year_month_day date =
      chrono::year{number_at(text, 0, 4)} / number_at(text, 5) / number_at(text, 8);
  const int hour = number_at(text, 11);
  const int minute = number_at(text, 14);
  const int second = number_at(text, 17);  // 60 is a leap second
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;

  std::string_view rest = text.substr(kShape.size());
  int nanos = 0;
  if (begins_like(rest, ".0")) {
    rest.remove_prefix(1);
    for (int unit = 100'000'000; begins_like(rest, "0"); unit /= 10, rest.remove_prefix(1)) {
      nanos += number_at(rest, 0, 1) * unit;
    }
  }
  const auto offset = parse_offset(rest);
  if (!offset) return std::nullopt;
  const chrono::sys_seconds time =
      chrono::sys_days{date} + chrono::seconds{(hour * 60 + minute) * 60 + second} - *offset;
  return Timestamp{time.time_since_epoch().count(), static_cast<std::uint32_t>(nanos), text};
}

std::string to_iso8601(const Timestamp& time) {
  const std::time_t seconds = time.seconds;
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  const int year = fields.tm_year + 1900;
  const bool is_extended = year < 0 || year > 9999;
  std::array<char, 96> buffer{};
  std::snprintf(
      buffer.data(), buffer.size(),
      is_extended ? "%+07d-%02d-%02dT%02d:%02d:%02d.%09u" : "%04d-%02d-%02dT%02d:%02d:%02d.%09u",
      year, fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec,
      time.nanos);
  std::string_view text = buffer.data();
  text.remove_suffix(time.nanos % 1'000'000 == 0 ? 6 : time.nanos % 1'000 == 0 ? 3 : 0);
  return std::string{text} + 'Z';
}

std::string to_iso8601_ms(std::chrono::sys_time<std::chrono::microseconds> time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  const auto ms = static_cast<std::uint32_t>((time - second) / std::chrono::milliseconds{1});
  return to_iso8601({second.time_since_epoch().count(), ms * 1'000'000});
}

}  // namespace spillway::wamp
