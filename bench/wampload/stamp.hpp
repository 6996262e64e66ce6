// The end of every payload: who published it, its number and its time, as letters, then a '#'.
// A subscriber finds it by that mark, and so need not parse the message around it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace wampload {

constexpr std::uint64_t kNsPerSecond = 1'000'000'000;

inline std::uint64_t now_ns() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

// A view of the stamp in a received message.
class Stamp {
 public:
  static constexpr std::uint64_t kMaxPublishers = 1 << 16;

  static std::string blank_payload(std::size_t size) { return std::string(size - 1, 'x') + kMark; }

  static void write(std::string& payload, std::uint64_t publisher, std::uint64_t sequence,
                    std::uint64_t time_ns) {
    char* digits = payload.data() + payload.size() - 1 - kSize;
    put(digits, kPublisherDigits, publisher);
    put(digits + kPublisherDigits, kSequenceDigits, sequence);
    put(digits + kPublisherDigits + kSequenceDigits, kTimeDigits, time_ns);
  }

  explicit Stamp(std::string_view message) {
    const auto mark = message.rfind(kMark);
    if (mark == std::string_view::npos || mark < kSize) throw std::runtime_error("damaged event");
    digits_ = message.data() + mark - kSize;
  }

  std::uint64_t publisher() const { return get(digits_, kPublisherDigits); }
  std::uint64_t sequence() const { return get(digits_ + kPublisherDigits, kSequenceDigits); }
  std::uint64_t time_ns() const {
    return get(digits_ + kPublisherDigits + kSequenceDigits, kTimeDigits);
  }

 private:
  static constexpr char kMark = '#';
  static constexpr std::size_t kPublisherDigits = 4;
  static constexpr std::size_t kSequenceDigits = 8;
  static constexpr std::size_t kTimeDigits = 16;
  static constexpr std::size_t kSize = kPublisherDigits + kSequenceDigits + kTimeDigits;

  static void put(char* out, std::size_t count, std::uint64_t value) {
    for (std::size_t i = 0; i < count; ++i, value >>= 4) {
      out[i] = static_cast<char>('a' + (value & 15));
    }
  }

  static std::uint64_t get(const char* in, std::size_t count) {
    std::uint64_t value = 0;
    while (count-- > 0) value = value << 4 | static_cast<std::uint64_t>(in[count] - 'a');
    return value;
  }

  const char* digits_ = nullptr;
};

}  // namespace wampload
