// Runs a router as the whole process, with its log, resource limits and signals. Call it on the
// main thread before any other thread exists, and under run_and_report(), which ignores
// SIGPIPE and SIGXFSZ.
#pragma once

#include <functional>
#include <string>

#include "cli/process_log.hpp"
#include "config/config.hpp"

namespace spillway::cli {

// Returns after SIGTERM or SIGINT, once the router has drained. Throws if it cannot start. SIGHUP
// reloads the configuration from `reread`. So does a request on the control socket, which exists
// unless `control_path` is empty.
void serve(config::Config config, const std::function<Expected<config::Config>()>& reread,
           const LogSettings& log_settings, const std::string& control_path);

}  // namespace spillway::cli
