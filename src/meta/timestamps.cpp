#include "meta/timestamps.hpp"

#include <fmt/chrono.h>

#include <algorithm>

namespace spillway::meta {
namespace {

namespace chrono = std::chrono;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// In `shape`, 0 stands for a digit.
bool begins_like(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char c) {
           return wanted == '0' ? is_digit(c)
                                : c == wanted || (wanted == 'T' && (c == 't' || c == ' '));
         });
}

int number_at(std::string_view text, std::size_t start, std::size_t digits = 2) {
  int value = 0;
  for (const char c : text.substr(start, digits)) value = value * 10 + (c - '0');
  return value;
}

std::optional<chrono::minutes> parse_offset(std::string_view text) {
  if (text == "Z" || text == "z") return chrono::minutes{0};
  if (text.size() != 6 || !(begins_like(text, "+00:00") || begins_like(text, "-00:00")) ||
      number_at(text, 1) > 23 || number_at(text, 4) > 59) {
    return std::nullopt;
  }
  const chrono::minutes offset{number_at(text, 1) * 60 + number_at(text, 4)};
  return text.front() == '-' ? -offset : offset;
}

}  // namespace

std::string to_timestamp(Timestamp time) {
  const auto second = chrono::floor<chrono::seconds>(time);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::time_t{second.time_since_epoch().count()}),
                     (time - second) / chrono::milliseconds{1});
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!begins_like(text, kShape)) return std::nullopt;
  const chrono::year_month_day date =
      chrono::year{number_at(text, 0, 4)} / number_at(text, 5) / number_at(text, 8);
  const int hour = number_at(text, 11);
  const int minute = number_at(text, 14);
  const int second = number_at(text, 17);  // 60 is a leap second
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  Timestamp time = chrono::sys_days{date} + chrono::seconds{(hour * 60 + minute) * 60 + second};

  text.remove_prefix(kShape.size());
  if (begins_like(text, ".0")) {
    text.remove_prefix(1);
    for (int unit = 100'000; begins_like(text, "0"); unit /= 10, text.remove_prefix(1)) {
      time += chrono::microseconds{number_at(text, 0, 1) * unit};
    }
  }
  const auto offset = parse_offset(text);
  if (!offset) return std::nullopt;
  return time - *offset;
}

}  // namespace spillway::meta
