// The readers of the configuration's sections. Each reads its tables, applies overrides, and throws
// ConfigError. To add a section, declare it here, give it a file, and call it from config.cpp.
#pragma once

#include <spillway/router.hpp>

#include "config/config.hpp"
#include "config/table.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::config {

void read_listeners(ConfigTable& root, const RouterOptions& options, Config& config);
void read_cluster(ConfigTable& table, Config& config);
// Must be called last: it needs the limits and the listeners, and rejects unknown top-level keys.
void read_realms(ConfigTable& root, const RouterOptions& options, Config& config);

// These take their keys from one [[realm]] table.
void read_auth(ConfigTable& table, RealmConfig& realm);
void read_users(ConfigTable& realm, auth::Settings& settings);    // after the roles
void read_issuers(ConfigTable& realm, auth::Settings& settings);  // likewise
void read_streams(ConfigTable& table, RealmConfig& realm);

// Reads KEY, KEY_env or KEY_file. Returns an empty string if none is set.
std::string read_secret(ConfigTable& table, const std::string& key);

// Reads the name of a [[realm.role]]. Returns an empty string if the key is absent.
std::string read_role_name(ConfigTable& table, std::string_view key,
                           const auth::Settings& settings);

// Parses the `match` key of a permission or a stream.
Expected<wamp::Match> parse_match(std::string_view name);

// Reads the slow_client table of a realm or a role.
void read_slow_client(ConfigTable& table, SlowClientPolicy& slow_client, bool& client_may_choose);

// Reads the rate_limit table of a realm or a role.
void read_rate_limit(ConfigTable& table, policy::RateLimit& limit);

}  // namespace spillway::config
