// The router's whole configuration, checked and with every default filled in.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <spillway/router.hpp>
#include <string>
#include <vector>

#include "policy/limits.hpp"
#include "realm/settings.hpp"
#include "transports/listener.hpp"
#include "wamp/expected.hpp"

namespace spillway::router {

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
  std::vector<transports::ListenerSettings> listeners;
  std::vector<realm::Settings> realms;  // never empty
};

// Reads the file or the text that `options` gives, and applies its overrides. A failure gives the
// file, the line and what was expected.
Expected<Config> load_config(const RouterOptions& options);

}  // namespace spillway::router
