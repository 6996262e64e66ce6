#include "router/tools/status.hpp"

#include <csignal>

#include "client/errors.hpp"
#include "router/tools/output.hpp"

namespace spillway::router::tools {

Status status_of(const Error& error) {
  if (error.uri() == client::kTimeout) return Status::timed_out;
  return error.uri() == client::kSessionEnded ? Status::disconnected : Status::failed;
}

Status conclude(const std::function<Status()>& run) {
  // A closed pipe and a file at its size limit are errors for the write that meets them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run();
  } catch (const Stop& stop) {
    if (*stop.what() != '\0') tell(stop.what());
    return stop.status();
  } catch (const Error& error) {
    tell(error.what());
    return status_of(error);
  } catch (const std::exception& error) {
    tell(error.what());
    return Status::failed;
  }
}

}  // namespace spillway::router::tools
