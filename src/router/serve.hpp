// Runs a router as the whole process: its log, its limits and its signals. For the main thread,
// before any other exists, and under tools::conclude(), which ignores SIGPIPE and SIGXFSZ.
#pragma once

#include <functional>

#include "router/config.hpp"
#include "router/process_log.hpp"

namespace spillway::router {

// Returns after SIGTERM or SIGINT, once the router has drained. Throws if it cannot start.
// SIGHUP applies what `reread` gives.
void serve(Config config, const std::function<Expected<Config>()>& reread,
           const LogSettings& log_settings);

}  // namespace spillway::router
