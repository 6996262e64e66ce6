// Imports a single router's database into a cluster. Any thread may call it, and it blocks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/expected.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::jetstore {

// Counts what the cluster now has from the database, including what earlier runs imported.
struct Imported {
  std::uint64_t streams = 0;
  std::uint64_t events = 0;
  std::uint64_t queues = 0;
  std::uint64_t schedules = 0;
};

// The database is not changed, and no router may be using it. Fails if the cluster holds other data
// for the realm. An interrupted import resumes where it stopped. A realm without a database in that
// directory imports nothing.
Expected<Imported> import_realm(const Settings& settings,
                                const std::filesystem::path& data_directory,
                                const std::string& realm);

}  // namespace spillway::cluster::jetstore
