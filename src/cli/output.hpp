// The commands' output: JSON lines on standard output, and notices on standard error. Control
// characters from clients are escaped in both. One thread at a time may write to the first.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::cli {

// Blocks until everything is written. Returns zero, or the errno of the failure.
int write_all(int descriptor, std::string_view bytes);

// Throws CommandExit if the write fails. Its status is success if the reader has closed.
void print(std::string_view text);
void print_notice(std::string_view remark);

// "1 event", "2 events".
std::string counted_events(std::uint64_t count);

// Appends a valid JSON text as one line, and changes none of its values.
void append_json_line(std::string& out, std::string_view json);

// A line on standard error that each update overwrites, if that is a terminal. Notices stay above
// it.
class ProgressLine {
 public:
  enum class Show : std::uint8_t {
    never,
    beside_output,  // only at finish() if standard output is a terminal too
    always,
  };

  ProgressLine(std::function<std::string()> describe, Show show);
  ProgressLine(const ProgressLine&) = delete;
  // Erases the line, unless finish() has left it standing.
  ~ProgressLine();

  bool is_live() const { return is_live_; }
  // Draws at most ten times a second.
  void update();
  void finish();

 private:
  std::function<std::string()> describe_;
  bool is_terminal_;
  bool is_live_;
  std::chrono::steady_clock::time_point next_draw_;
};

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
