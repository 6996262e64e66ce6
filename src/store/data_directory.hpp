// The directory for a router's files, and the lock that keeps other routers out of it. Thread-safe.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "base/descriptor.hpp"
#include "base/expected.hpp"
#include "store/disk_reserve.hpp"
#include "store/sqlite/shared_resources.hpp"

namespace spillway::store {

// The realm's name as it is safe in a file's name. It is the same in every release.
std::string file_name_of(std::string_view realm);

class DataDirectory {
 public:
  // If the directory exists, locks it and removes the spill files that a crash left. With
  // `hold_name`, its path is reserved even before it exists. Throws std::runtime_error if another
  // router has it.
  DataDirectory(const std::filesystem::path& path, bool hold_name);

  // Creates and locks the directory, if that has not been done.
  std::optional<Failure> claim();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path spill_path() const { return path_ / "spill"; }
  // Shared by all databases in the directory. Use it only after claim().
  DiskReserve& disk_reserve() { return disk_reserve_; }
  sqlite::SharedResources& store_resources() { return store_resources_; }

 private:
  Failure in_use() const;

  std::filesystem::path path_;
  DiskReserve disk_reserve_{path_ / "reserve"};
  Descriptor name_holder_;
  std::mutex mutex_;
  Descriptor lock_;
  sqlite::SharedResources store_resources_;
};

}  // namespace spillway::store
