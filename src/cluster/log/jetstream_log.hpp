// The log on a JetStream stream. It belongs to the realm's thread.
#pragma once

#include "cluster/log.hpp"
#include "cluster/log/tuning.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster {

// The bus, the timers and the machine must outlive it, and the machine's methods must not destroy
// it. Proposals wait until it has caught up.
std::unique_ptr<Log> open_log(Bus& bus, Timers& timers, const Settings& settings,
                              std::string_view realm, std::string_view name, Machine& machine,
                              LogTuning tuning = {});

}  // namespace spillway::cluster
