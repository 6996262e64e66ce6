// The log of `spillway serve`. A dedicated thread writes it to standard error, so that a stalled
// reader cannot block routing. Owned by the main thread; any thread may log.
#pragma once

#include <memory>
#include <string>
#include <thread>

namespace spillway::cli {

struct LogSettings {
  std::string level = "info";
  bool json = false;
};

// spdlog's asynchronous logger is not used: it drops lines silently, and can hang at exit.
class ProcessLog {
 public:
  // Becomes spdlog's default logger.
  explicit ProcessLog(const LogSettings& settings);
  // Waits for the remaining lines to be written, as long as the reader makes progress.
  ~ProcessLog();

 private:
  class Queue;
  std::shared_ptr<Queue> queue_;
  std::thread writer_;
};

}  // namespace spillway::cli
