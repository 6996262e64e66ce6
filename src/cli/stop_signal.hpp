// Lets another thread end a command, while the main thread waits for input or for nothing. Any
// thread may call it.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "base/descriptor.hpp"
#include "cli/status.hpp"

namespace spillway::cli {

class StopSignal {
 public:
  StopSignal();

  // Only the first reason is kept.
  void stop(const CommandExit& reason);
  bool is_stopping() const;
  // Throws the reason given to stop(), if any.
  void throw_if_stopping() const;

  struct WaitOptions {
    int input = -1;
    bool ends_with_output = true;  // stop the command if stdout's reader closes
    std::optional<std::chrono::milliseconds> timeout;
  };
  // Returns true once `input` is readable, or false on timeout. Throws like throw_if_stopping().
  bool wait(const WaitOptions& wait) const;

 private:
  Descriptor stopping_;  // an eventfd
  mutable std::mutex mutex_;
  std::optional<CommandExit> reason_;
};

}  // namespace spillway::cli
