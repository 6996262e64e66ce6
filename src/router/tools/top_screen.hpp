// Draws what `spillway top` has learned, and reads its keys. For the main thread.
#pragma once

#include <cstddef>
#include <spillway/value.hpp>
#include <string_view>

namespace spillway::router::tools {

// While it lasts, keys arrive at once and are not shown. At most one may exist.
class TopScreen {
 public:
  TopScreen();
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen();

  // How many sessions fit.
  static std::size_t capacity();
  // `rows` is the list that `top` otherwise prints as "slowest".
  void draw(std::string_view title, const Value& rows) const;

  // The descriptor that keys come from, or -1.
  int keyboard() const { return keyboard_; }
  // Reads a key that is waiting.
  bool is_told_to_quit() const;

 private:
  int keyboard_ = -1;
};

}  // namespace spillway::router::tools
