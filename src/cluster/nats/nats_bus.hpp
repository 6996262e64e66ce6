// The Bus, implemented on real NATS servers. Owned by the realm's thread, and does all blocking
// work on threads of its own.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "cluster/bus.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::nats {

// Runs a task later on the realm's thread. Any thread may call it until the bus is destroyed.
using Post = std::function<void(std::function<void()>)>;

// Does not wait for the network. The servers are tried in the order of the settings. Throws
// std::runtime_error for settings that can never work. The timers must outlive the bus.
//
// A message that JetStream delivers keeps the subject that it was stored under, so request() cannot
// receive it. To pull from a consumer, use publish() and a subscription.
std::unique_ptr<Bus> connect(const Settings& settings, std::string_view client_name, Timers& timers,
                             Post post);

}  // namespace spillway::cluster::nats
