// Holds a router's start until its realms have joined the cluster. For the thread that starts it.
#pragma once

#include <optional>

#include "router/hosted_realm.hpp"

namespace spillway::router {

// Returns why the realm can never be ready, if so. One that is merely slow, or cut off, is waited
// for only so long: it then serves its own clients, and joins when it can.
std::optional<Failure> await_readiness(HostedRealm& hosted, Instant started, Duration lease);

}  // namespace spillway::router
