// The bus on real NATS servers. It belongs to the realm's thread, and has threads of its own for
// whatever could wait.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "cluster/bus.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::nats {

// Runs a task on the realm's thread, later. Any thread calls it, until the bus is destroyed.
using Post = std::function<void(std::function<void()>)>;

// Does not wait for the network. The servers are tried in the order of the settings. Throws
// std::runtime_error for settings that can never work. The timers must outlive the bus.
//
// What JetStream delivers keeps the subject that it was stored under, so it cannot answer a
// request(): pull with publish() and a subscription.
std::unique_ptr<Bus> connect(const Settings& settings, std::string_view client_name, Timers& timers,
                             Post post);

}  // namespace spillway::cluster::nats
