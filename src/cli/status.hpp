// Exit statuses, and the exception that ends a command. Any thread may use these.
#pragma once

#include <cstdint>
#include <functional>
#include <spillway/error.hpp>
#include <stdexcept>
#include <string>

namespace spillway::cli {

// The program's exit status. Scripts depend on the numbers.
enum class Status : std::uint8_t {
  success = 0,
  failed = 1,
  bad_usage = 2,
  disconnected = 3,
  not_admitted = 4,
  events_lost = 5,
  timed_out = 6,
};

inline constexpr const char* kStatusHelp = R"(Exit status:
  0 done, or the reader of the output has gone   4 the login or the realm was refused
  1 a request or the output failed               5 events were lost
  2 a wrong flag or line of input                6 a call timed out
  3 no connection, or the session was ended)";

// Ends the command. The cause goes to standard error, unless it is empty.
class CommandExit : public std::runtime_error {
 public:
  CommandExit(Status status, const std::string& cause)
      : std::runtime_error(cause), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

Status status_of(const Error& error);

// Runs a command, and reports what it throws.
Status run_and_report(const std::function<Status()>& run);

}  // namespace spillway::cli
