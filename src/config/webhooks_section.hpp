// Reads the [[realm.webhook]] tables, and throws ConfigError.
#pragma once

#include "config/config.hpp"
#include "config/table.hpp"

namespace spillway::config {

// Must be called after read_streams().
void read_webhooks(ConfigTable& table, RealmConfig& realm);

}  // namespace spillway::config
