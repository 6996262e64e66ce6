// What the demo's scenes share: a router, an observer, and waits that a signal cuts short. For the
// main thread, before any other exists.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <spillway/router.hpp>
#include <sstream>
#include <string>
#include <system_error>

namespace demo {

using Clock = std::chrono::steady_clock;

// An embedded router logs to standard output. The story takes that over, and the log is dropped.
inline int story() {
  static const int descriptor = [] {
    const int output = ::dup(STDOUT_FILENO);
    ::dup2(::open("/dev/null", O_WRONLY), STDOUT_FILENO);
    return output;
  }();
  return descriptor;
}

template <class... Parts>
void say(const Parts&... parts) {
  std::ostringstream line;
  (line << ... << parts);
  ::dprintf(story(), "%s\n", line.str().c_str());
}

// Unwinds the scenes, so that everything is cleaned up.
struct Interrupted {
  int signal = 0;
};

// Leaves the signals that end a program to sleep().
class Signals {
 public:
  Signals() {
    sigemptyset(&set_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&set_, number);
    ::pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  void sleep(std::chrono::milliseconds time) const {
    const timespec span{.tv_sec = time.count() / 1000, .tv_nsec = time.count() % 1000 * 1'000'000};
    if (const int number = ::sigtimedwait(&set_, nullptr, &span); number > 0) {
      throw Interrupted{number};
    }
  }

 private:
  sigset_t set_{};
};

class TemporaryDirectory {
 public:
  TemporaryDirectory() : path_(std::filesystem::temp_directory_path() / "spillway-demo-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot create " + path_);
    }
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

class Stage {
 public:
  explicit Stage(const std::string& url)
      : router_({.config = R"(overflow = { memory = "4MiB", disk = "128MiB" })",
                 .listen = {url},
                 .data_dir = directory_.path()}),
        observer_(join("observer")) {}

  std::string url() const { return router_.urls().front(); }
  spillway::Client join(const std::string& name) { return router_.connect({.authid = name}); }

  spillway::Value ask(const char* procedure, const spillway::Value& argument) {
    return observer_.call(procedure, argument).value();
  }
  spillway::Value backlog_of(const spillway::Client& client) {
    return ask("spillway.session.backlog", client.session_id());
  }

  // Gives a person the time to read, and to look at the console. A pipe needs none.
  void linger(std::chrono::milliseconds time) const {
    signals_.sleep(::isatty(story()) != 0 ? time : std::chrono::milliseconds{0});
  }

  void rest() const { signals_.sleep(std::chrono::seconds(2)); }

  template <class Condition>
  void wait_until(const std::string& what, Condition is_met) const {
    const Clock::time_point deadline = Clock::now() + std::chrono::minutes(1);
    while (!is_met()) {
      if (Clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
      signals_.sleep(std::chrono::milliseconds(1));
    }
  }

 private:
  Signals signals_;  // first, as the router's threads inherit the mask
  TemporaryDirectory directory_;
  spillway::Router router_;
  spillway::Client observer_;
};

}  // namespace demo
