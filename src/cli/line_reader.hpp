// Reads a command's input as numbered lines of JSON, in bounded memory. Main thread only.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/status.hpp"
#include "cli/stop_signal.hpp"

namespace spillway::cli {

inline CommandExit bad_input(const std::string& cause) { return {Status::bad_usage, cause}; }
CommandExit not_json(std::string_view text);

// Whether `sub` or `stream` prints this key beside an event's topic and arguments.
bool is_event_metadata(std::string_view key);

class LineReader {
 public:
  struct Options {
    int input = STDIN_FILENO;
    bool ends_with_output = false;  // closing stdout ends the command
    // Called when no input has come for a moment, before waiting on.
    std::function<void()> on_idle;
  };

  LineReader(const StopSignal& stop, Options options);

  // The next line that is not blank, without white space around it or a byte-order mark. The view
  // lasts until the next call. Throws CommandExit.
  std::optional<std::string_view> next();
  // Of the line that next() has last returned or failed on, from 1.
  std::uint64_t number() const { return number_; }

  // Says that the current line is a gap notice.
  void report_gap(std::string_view line);
  // Says if the input was empty. Returns Status::events_lost if it held a gap notice.
  Status finish() const;

 private:
  std::optional<std::string_view> next_raw();
  void read_more();

  const StopSignal& stop_;
  Options options_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::uint64_t number_ = 0;
  bool ended_ = false;
  bool is_empty_ = true;
  bool has_gap_ = false;
};

}  // namespace spillway::cli
