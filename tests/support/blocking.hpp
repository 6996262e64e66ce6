// Lets a test go on only once a call on another thread has blocked.
#pragma once

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include "support/waiting.hpp"

namespace spillway::test {

// Whether the kernel has put this thread of the process to sleep.
inline bool is_asleep(pid_t thread) {
  std::ifstream file("/proc/self/task/" + std::to_string(thread) + "/stat");
  std::string status;
  std::getline(file, status);
  return status.find(") S ") != std::string::npos;
}

// Starts `action` on a new thread, and returns its future once it has blocked or finished.
template <class Action>
auto run_until_blocked(Action action) {
  const auto thread = std::make_shared<std::atomic<pid_t>>(0);
  auto result = std::async(std::launch::async, [thread, action] {
    *thread = ::gettid();
    return action();
  });
  const auto deadline = wait_deadline();
  while (!is_asleep(*thread) &&
         result.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("it never blocked");
  }
  return result;
}

}  // namespace spillway::test
