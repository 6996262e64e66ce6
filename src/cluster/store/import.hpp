// Moves what a single node has stored into a cluster. Any thread may call it, and it blocks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "cluster/settings.hpp"
#include "wamp/expected.hpp"

namespace spillway::cluster::jetstore {

// What the cluster now has from the database, also where an earlier run moved it.
struct Imported {
  std::uint64_t streams = 0;
  std::uint64_t events = 0;
  std::uint64_t queues = 0;
  std::uint64_t schedules = 0;
};

// It changes nothing in the database, which no router may be using, and fails if the cluster holds
// other data of that realm. After an interruption it goes on where it was. A realm without a
// database in that directory has nothing to move.
Expected<Imported> import_realm(const Settings& settings,
                                const std::filesystem::path& data_directory,
                                const std::string& realm);

}  // namespace spillway::cluster::jetstore
