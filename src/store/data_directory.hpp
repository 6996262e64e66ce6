// The directory that one router keeps its files in, and the claim that keeps other routers out.
// Any thread may call it.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "policy/descriptor.hpp"
#include "wamp/expected.hpp"

namespace spillway::store {

// What errno says.
std::string last_error();

class DataDirectory {
 public:
  // Claims the directory now if it exists, and removes the spill files that a crash left there.
  // With `reserve`, its name is held even before it exists. Throws std::runtime_error if another
  // router has it.
  DataDirectory(const std::filesystem::path& path, bool reserve);

  // Creates and claims the directory, if that has not been done.
  std::optional<Failure> claim();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path spill_path() const { return path_ / "spill"; }

 private:
  Failure in_use() const;

  std::filesystem::path path_;
  Descriptor reservation_;
  std::mutex mutex_;
  Descriptor lock_;
};

}  // namespace spillway::store
