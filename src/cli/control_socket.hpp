// The Unix socket through which `spillway reload` asks a running router to reload, and gets the
// outcome. Main thread only.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/expected.hpp"
#include "transports/io/bound_address.hpp"

namespace spillway::cli {

// The changed keys that need a restart, or the reason that the reload failed.
using ReloadOutcome = Expected<std::vector<std::string>>;

// Serves only root and the router's own user, who could also send it SIGHUP.
class ControlSocket {
 public:
  // Throws std::runtime_error if it cannot listen.
  explicit ControlSocket(const std::string& path);

  // Readable while a request waits.
  int descriptor() const { return address_.sockets().front().get(); }
  void answer(const std::function<ReloadOutcome()>& reload) const;

 private:
  transports::BoundAddress address_;
};

// Blocks until the reload has finished.
ReloadOutcome request_reload(const std::string& path);

}  // namespace spillway::cli
