// The fuzz target type, with helpers to read input and assert properties. Single-threaded.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spillway::fuzz {

using Seeds = std::vector<std::string>;

// Defining one adds it to its program: a fuzzer has one, and the replay test has all.
struct Target {
  Target(std::string_view target_name, void (*run_one)(std::string_view), Seeds (*make_seeds)())
      : name(target_name), run(run_one), seeds(make_seeds) {
    all().push_back(this);
  }

  static std::vector<const Target*>& all() {
    static std::vector<const Target*> targets;
    return targets;
  }

  std::string_view name;
  void (*run)(std::string_view input);
  Seeds (*seeds)();
};

// libFuzzer treats the exception as a crash, and doctest as a failure.
inline void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("it is not true that " + std::string(property));
}

// Reads choices from the front of the input. Past its end, every choice is zero.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t size) {
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  std::size_t byte() { return empty() ? 0 : static_cast<unsigned char>(take(1).front()); }
  std::size_t below(std::size_t count) { return byte() % count; }
  bool flag() { return below(2) == 1; }
  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::string_view rest_;
};

// An allocation of exactly their size, so that AddressSanitizer sees a step past either end.
class ExactCopy {
 public:
  explicit ExactCopy(std::string_view bytes) : bytes_(bytes.begin(), bytes.end()) {}

  char* data() { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};

}  // namespace spillway::fuzz
