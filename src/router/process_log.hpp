// The log of `spillway serve`. A thread of its own writes it to standard error, so that a reader
// that stalls holds up no routing. For the main thread; any thread may log.
#pragma once

#include <memory>
#include <string>
#include <thread>

namespace spillway::router {

struct LogSettings {
  std::string level = "info";
  bool json = false;
};

// spdlog's own asynchronous logger drops lines without a word, and at exit waits for ever.
class ProcessLog {
 public:
  // Becomes spdlog's default logger.
  explicit ProcessLog(const LogSettings& settings);
  ProcessLog(const ProcessLog&) = delete;
  ProcessLog& operator=(const ProcessLog&) = delete;
  // Waits for the last lines for as long as the reader keeps taking them.
  ~ProcessLog();

 private:
  class Queue;
  std::shared_ptr<Queue> queue_;
  std::thread writer_;
};

}  // namespace spillway::router
