#include "cli/status.hpp"

#include <csignal>

#include "cli/output.hpp"
#include "client/errors.hpp"

namespace spillway::cli {

Status status_of(const Error& error) {
  if (error.uri() == client::kTimeout) return Status::timed_out;
  return error.uri() == client::kSessionEnded ? Status::disconnected : Status::failed;
}

Status run_and_report(const std::function<Status()>& run) {
  // Turn a closed pipe and a file size limit into write errors instead of signals.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run();
  } catch (const CommandExit& stop) {
    if (*stop.what() != '\0') print_notice(stop.what());
    return stop.status();
  } catch (const Error& error) {
    print_notice(error.what());
    return status_of(error);
  } catch (const std::exception& error) {
    print_notice(error.what());
    return Status::failed;
  }
}

}  // namespace spillway::cli
