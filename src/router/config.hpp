// The router's whole configuration, checked and with every default filled in.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <spillway/router.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/settings.hpp"
#include "meta/streams/settings.hpp"
#include "policy/auth/settings.hpp"
#include "policy/limits.hpp"
#include "realm/listen/settings.hpp"
#include "realm/settings.hpp"
#include "router/text_file.hpp"
#include "transports/listener.hpp"
#include "wamp/expected.hpp"

namespace spillway::router {

// Where `spillway serve` listens unless told otherwise. An embedded router has no default.
inline constexpr std::string_view kDefaultUrl = "ws://127.0.0.1:8080";
inline constexpr unsigned kMaxThreads = 1024;

struct RealmConfig : realm::Settings {
  policy::auth::Settings auth;
  realm::listen::Settings listen;
  meta::streams::Settings streams;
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

// The same for a caller that has the text. `origin` names it in a failure.
Expected<Config> parse_config(std::string_view text, const std::string& origin,
                              const RouterOptions& overrides);

// A listener of `config` through which other machines would get every right in `realm`, which does
// not say that it is open.
std::optional<std::string> exposing_url(const RealmConfig& realm, const Config& config);

// Why the host's callbacks and the configuration do not fit, if they do not.
std::optional<Failure> check_callbacks(const Config& config, const RouterOptions& host);

}  // namespace spillway::router
