// What a new configuration can and cannot change in a router that runs. Any thread may call these.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "router/config.hpp"

namespace spillway::router {

// Why `next` is unsafe beside the listeners that are bound, if it is.
std::optional<Failure> check_reload(const Config& running, const Config& next);

// The keys in which they differ, of those that are read only at the start.
std::vector<std::string> keys_needing_restart(const Config& running, const Config& next);

// For each running listener, its new settings, or null where `next` has none with its URL.
std::vector<const transports::ListenerSettings*> match_listeners(const Config& running,
                                                                 const Config& next);

}  // namespace spillway::router
