#include "meta/streams/timestamps.hpp"

#include <algorithm>

#include "policy/log.hpp"

namespace spillway::meta::streams {
namespace {

namespace chrono = std::chrono;
using store::streams::Time;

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

std::string to_timestamp(Time time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{chrono::floor<chrono::milliseconds>(time - day)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

std::optional<Time> parse_timestamp(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!begins_like(text, kShape)) return std::nullopt;
  const chrono::year_month_day date =
      chrono::year{number_at(text, 0, 4)} / number_at(text, 5) / number_at(text, 8);
  const int hour = number_at(text, 11);
  const int minute = number_at(text, 14);
  const int second = number_at(text, 17);  // 60 is a leap second
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  Time time = chrono::sys_days{date} + chrono::seconds{(hour * 60 + minute) * 60 + second};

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

}  // namespace spillway::meta::streams
