// The replicated log, implemented on a JetStream stream. Owned by the realm's thread.
#pragma once

#include "cluster/log.hpp"
#include "cluster/log/tuning.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster {

// The bus, the timers and the state machine must outlive the log, and the state machine must not
// destroy it. Proposals are sent once the log has caught up.
std::unique_ptr<Log> open_log(Bus& bus, Timers& timers, const Settings& settings,
                              std::string_view realm, std::string_view name, StateMachine& machine,
                              LogTuning tuning = {});

}  // namespace spillway::cluster
