// The router's whole configuration, checked and with every default filled in.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <spillway/router.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "auth/settings.hpp"
#include "base/expected.hpp"
#include "cluster/settings.hpp"
#include "config/text_file.hpp"
#include "listen/settings.hpp"
#include "policy/limits.hpp"
#include "realm/settings.hpp"
#include "resume/settings.hpp"
#include "streams/settings.hpp"
#include "transports/listener.hpp"
#include "webhooks/settings.hpp"

namespace spillway::config {

// The default listener of `spillway serve`. An embedded router has none.
inline constexpr std::string_view kDefaultUrl = "ws://127.0.0.1:8080";
inline constexpr unsigned kMaxThreads = 1024;

struct RealmConfig : realm::Settings {
  auth::Settings auth;
  listen::Settings listen;
  resume::Settings resume;
  streams::Settings streams;
  std::vector<webhooks::Settings> webhooks;  // no two have the same queue
};

struct Config {
  std::filesystem::path data_dir = "spillway-data";
  bool data_dir_was_named = false;
  unsigned threads = 0;  // zero: one for each core that the process may use
  // A realm's first sessions share its thread, and later ones spread over all threads.
  std::size_t spread_after = 256;
  std::chrono::milliseconds shutdown_timeout{10'000};
  std::uint64_t overflow_memory = std::uint64_t{256} << 20;
  std::uint64_t overflow_disk = std::uint64_t{8} << 30;
  policy::Limits limits;
  std::optional<cluster::Settings> cluster;
  std::vector<transports::ListenerSettings> listeners;
  std::vector<RealmConfig> realms;  // never empty
};

// Reads the file or the text that `options` gives, and applies its overrides. A failure gives the
// file, the line and what was expected.
Expected<Config> load_config(const RouterOptions& options, ReadText& read = read_text_file);

// Like load_config(), for text that is already in memory. `origin` names the text in a failure.
// Each of `assignments` is the KEY=VALUE of a `--set`.
Expected<Config> parse_config(std::string_view text, const std::string& origin,
                              const RouterOptions& overrides,
                              std::span<const std::string> assignments = {});

// Returns the URL of a listener through which other machines would get every permission in `realm`,
// unless the realm is marked as open.
std::optional<std::string> exposed_listener_url(const RealmConfig& realm, const Config& config);

// Returns a failure if the embedding program's callbacks do not match the configuration.
std::optional<Failure> check_callbacks(const Config& config, const RouterOptions& host);

}  // namespace spillway::config
