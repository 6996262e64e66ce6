// The commands' output: JSON lines on standard output, and notices on standard error. Control
// characters from clients are escaped in both. One thread at a time may write to each.
#pragma once

#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::cli {

// Blocks until everything is written. Returns zero, or the errno of the failure.
int write_all(int descriptor, std::string_view bytes);

// Throws CommandExit if the write fails. Its status is success if the reader has closed.
void print(std::string_view text);
void print_notice(std::string_view remark);

// A dictionary whose keys keep the order in which they are added.
class JsonLine {
 public:
  // Throws Error if WAMP's JSON cannot hold the value.
  JsonLine& add(std::string_view key, const Value& value);
  void print() const;

 private:
  std::string members_;
};

}  // namespace spillway::cli
