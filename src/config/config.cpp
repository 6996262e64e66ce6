#include "config/config.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/overrides.hpp"
#include "config/sections.hpp"

namespace spillway::config {
namespace {

using std::chrono::milliseconds;

void read_process(ConfigTable& root, const RouterOptions& options, Config& config) {
  const auto data_dir = root.text("data_dir");
  assign(config.data_dir, data_dir);
  assign(config.threads, root.integer("threads", 0, kMaxThreads));
  assign(config.spread_after, root.integer("spread_after", 0));
  assign(config.shutdown_timeout, root.duration("shutdown_timeout", milliseconds{0}));

  if (!options.data_dir.empty()) config.data_dir = options.data_dir;
  config.data_dir_was_named = data_dir || !options.data_dir.empty();
  assign(config.threads, options.threads);
  if (config.threads > kMaxThreads) {
    throw ConfigError({}, fmt::format("threads: expected a whole number from 0 to {}, not {}",
                                      kMaxThreads, config.threads));
  }
}

Expected<bool> means_reconnect(std::string_view name) {
  if (name == "goodbye" || name == "reconnect") return name == "reconnect";
  return Failure{R"(shutdown: expected "goodbye" or "reconnect", not )" + quote(name)};
}

void read_overflow(ConfigTable& table, Config& config) {
  assign(config.overflow_memory, table.size("memory", 0));
  assign(config.overflow_disk, table.size("disk", 0));
}

void read_limits(ConfigTable& table, policy::Limits& limits) {
  assign(limits.max_message, table.size("max_message", 512, std::uint64_t{1} << 30));
  assign(limits.max_login_message, table.size("max_login_message", 512));
  limits.max_input = table.size("max_input", limits.max_message)
                         .value_or(std::max(limits.max_input, 2 * limits.max_message));
  // A HELLO that announces features is five deep.
  assign(limits.max_nesting, table.integer("max_nesting", 5, 1000));
  // A frame keeps a URI's length in 16 bits.
  assign(limits.max_uri_length, table.integer("max_uri_length", 16, UINT16_MAX));
  assign(limits.max_subscriptions, table.integer("max_subscriptions", 1));
  assign(limits.max_registrations, table.integer("max_registrations", 1));
  assign(limits.max_pending_calls, table.integer("max_pending_calls", 1));
  assign(limits.max_state, table.size("max_state", 0));
  assign(limits.max_retained, table.size("max_retained", 0));
  assign(limits.max_testaments, table.size("max_testaments", 0));
  assign(limits.max_schedules, table.size("max_schedules", 0));
  assign(limits.max_connections, table.integer("max_connections", 1));
  assign(limits.max_connections_per_address, table.integer("max_connections_per_address", 0));
  assign(limits.max_connections_per_authid, table.integer("max_connections_per_authid", 1));
  assign(limits.hello_timeout, table.duration("hello_timeout", milliseconds{1}));
  assign(limits.ping_interval, table.duration("ping_interval", milliseconds{0}));
  assign(limits.ping_timeout, table.duration("ping_timeout", milliseconds{1}));
}

// Two logs for each realm, and the events and the bodies of each stream.
std::size_t count_nats_streams(const Config& config) {
  std::size_t count = 0;
  for (const RealmConfig& realm : config.realms) count += 2 + 2 * realm.streams.streams.size();
  return count;
}

Config read_sections(ConfigTable root, const RouterOptions& options) {
  Config config;
  read_process(root, options, config);
  const bool reconnect = root.parsed("shutdown", means_reconnect).value_or(false);
  root.table("overflow", [&](ConfigTable& table) { read_overflow(table, config); });
  root.table("limits", [&](ConfigTable& table) { read_limits(table, config.limits); });
  root.table("cluster", [&](ConfigTable& table) { read_cluster(table, config); });
  read_listeners(root, options, config);
  read_realms(root, options, config);
  for (RealmConfig& realm : config.realms) realm.reconnect_at_shutdown = reconnect;
  if (config.cluster) config.cluster->nats_streams = count_nats_streams(config);
  return config;
}

// toml++ also rejects such text, but reports a neighbouring line or a syntax error.
void require_utf8(std::string_view text, const std::string& origin) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos) {
      throw ConfigError(fmt::format("{}:{}", origin, number),
                        "expected UTF-8 text: save the file as UTF-8");
    }
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

// toml++ quotes the text that it could not parse, which may be a secret.
std::string_view describe_without_secrets(const toml::parse_error& error, std::string_view text) {
  for (auto number = error.source().begin.line; number > 1 && !text.empty(); --number) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  const std::string_view line = text.substr(0, text.find('\n'));
  for (const char* key : {"ticket", "secret", "derived_key", "password", "token"}) {
    if (line.find(key) != std::string_view::npos) {
      return "bad TOML: is every string in quotes, and every key given once?";
    }
  }
  return error.description();
}

}  // namespace

Expected<Config> parse_config(std::string_view text, const std::string& origin,
                              const RouterOptions& overrides,
                              std::span<const std::string> assignments) {
  try {
    require_utf8(text, origin);
    toml::table root = toml::parse(text, std::string_view{origin});
    add_tables_for_flags("listener", "url", overrides.listen, assignments, root);
    add_tables_for_flags("realm", "name", overrides.realms, assignments, root);
    apply_overrides(assignments, root);
    return read_sections(ConfigTable{root}, overrides);
  } catch (const toml::parse_error& error) {
    const auto cause = describe_without_secrets(error, text);
    return Failure{fmt::format("{}: {}", location_of(error.source()), cause)};
  } catch (const ConfigError& error) {
    return Failure{error.what()};
  }
}

Expected<Config> load_config(const RouterOptions& options, ReadText& read) {
  if (options.config_file.empty()) return parse_config(options.config, "config", options);
  if (!options.config.empty()) return Failure{"give either config_file or config, not both"};
  const auto text = read(options.config_file);
  if (!text) return text.error();
  return parse_config(*text, options.config_file.string(), options);
}

}  // namespace spillway::config
