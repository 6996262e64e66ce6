// The sections of the configuration. Each reads its tables and applies its overrides, and throws
// ConfigError. A new one is a function here, a file of its own and a line in config.cpp.
#pragma once

#include <spillway/router.hpp>

#include "router/config.hpp"
#include "router/config_table.hpp"
#include "wamp/uri.hpp"

namespace spillway::router {

void read_listeners(ConfigTable& root, const RouterOptions& options, Config& config);
void read_cluster(ConfigTable& table, Config& config);
// Comes last: it needs the limits and the listeners, and refuses the top-level keys that are left.
void read_realms(ConfigTable& root, const RouterOptions& options, Config& config);

// These take their keys from one [[realm]] table.
void read_auth(ConfigTable& table, RealmConfig& realm);
void read_users(ConfigTable& realm, policy::auth::Settings& settings);  // after the roles
void read_listen(ConfigTable& table, RealmConfig& realm);
void read_streams(ConfigTable& table, RealmConfig& realm);

// From KEY, KEY_env or KEY_file. Empty where there is none.
std::string read_secret(ConfigTable& table, const std::string& key);

// The key `match` of a permission or a stream.
Expected<wamp::Match> parse_match(std::string_view name);

// A realm's or a role's slow_client table.
void read_slow_client(ConfigTable& table, SlowClientPolicy& slow_client, bool& client_may_choose);

}  // namespace spillway::router
