// Compares a new configuration with the running one, for a reload. Any thread may call these.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace spillway::router {

// Returns a failure if `next` would expose a realm on a listener that is already bound.
std::optional<Failure> check_reload(const config::Config& running, const config::Config& next);

// Returns the changed keys that are read only at start-up.
std::vector<std::string> keys_needing_restart(const config::Config& running,
                                              const config::Config& next);

// For each running listener, its new settings, or null where `next` has none with its URL.
std::vector<const transports::ListenerSettings*> match_listeners(const config::Config& running,
                                                                 const config::Config& next);

}  // namespace spillway::router
