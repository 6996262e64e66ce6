#include "cli/stop_signal.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <system_error>

namespace spillway::cli {

StopSignal::StopSignal() : stopping_(::eventfd(0, EFD_CLOEXEC)) {}

void StopSignal::stop(const CommandExit& reason) {
  const std::lock_guard lock(mutex_);
  if (!reason_) reason_ = reason;
  ::eventfd_write(stopping_.get(), 1);
}

bool StopSignal::is_stopping() const {
  const std::lock_guard lock(mutex_);
  return reason_.has_value();
}

void StopSignal::throw_if_stopping() const {
  const std::lock_guard lock(mutex_);
  if (reason_) throw CommandExit(*reason_);
}

bool StopSignal::wait(const WaitOptions& wait) const {
  // With no events requested, poll() reports only that stdout's reader has closed.
  std::array<pollfd, 3> watched{{{.fd = wait.input, .events = POLLIN},
                                 {.fd = wait.ends_with_output ? STDOUT_FILENO : -1},
                                 {.fd = stopping_.get(), .events = POLLIN}}};
  const std::int64_t milliseconds =
      wait.timeout
          ? std::clamp<std::int64_t>(wait.timeout->count(), 0, std::numeric_limits<int>::max())
          : -1;
  while (::poll(watched.data(), watched.size(), static_cast<int>(milliseconds)) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "poll");
  }
  throw_if_stopping();
  if (watched[1].revents != 0) throw CommandExit(Status::success, "");
  return watched[0].revents != 0;
}

}  // namespace spillway::cli
