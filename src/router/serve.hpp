// Runs a router as the whole process: its log, its limits and its signals. For the main thread,
// before any other exists.
#pragma once

#include <spillway/router.hpp>
#include <string>

namespace spillway::router {

// Returns after SIGTERM or SIGINT, once the router has drained. Throws if it cannot start.
void serve(RouterOptions options, const std::string& log_level);

}  // namespace spillway::router
