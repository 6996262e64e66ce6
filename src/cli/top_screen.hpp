// The terminal display and keyboard input of `spillway top`. Main thread only.
#pragma once

#include <cstddef>
#include <spillway/value.hpp>
#include <string_view>

namespace spillway::cli {

// While it exists, the terminal is unbuffered and does not echo. At most one may exist.
class TopScreen {
 public:
  TopScreen();
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen();

  // How many sessions fit.
  static std::size_t capacity();
  // `rows` is the list that `top` otherwise prints as "slowest". With `shows_input`, the columns
  // are about what the sessions send.
  void draw(std::string_view title, const Value& rows, bool shows_input) const;

  // The descriptor that keys come from, or -1.
  int keyboard() const { return keyboard_; }
  // Reads a waiting key, and returns whether to quit.
  bool read_quit_key() const;

 private:
  int keyboard_ = -1;
};

}  // namespace spillway::cli
