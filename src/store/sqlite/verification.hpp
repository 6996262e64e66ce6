// The full check of a database, which reads every byte and changes none. A router may be using the
// file. Any thread may call it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/expected.hpp"

namespace spillway::store {

struct Verification {
  std::uint64_t version = 0;  // of the format; version 1 has no checksums
  std::uint64_t streams = 0;
  std::uint64_t events = 0;
  std::uint64_t queues = 0;
  std::uint64_t schedules = 0;
  std::uint64_t fault_count = 0;
  std::vector<std::string> faults;  // the first of them
};

// Damage is a fault in the result. It fails if the file cannot be checked at all.
Expected<Verification> verify_database(const std::filesystem::path& path);

}  // namespace spillway::store
