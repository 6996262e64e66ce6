// A file that reserves some disk space, because even deleting from a database needs space.
// Thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>

namespace spillway::store {

class DiskReserve {
 public:
  static constexpr std::int64_t kBytes = std::int64_t{4} << 20;

  explicit DiskReserve(std::filesystem::path path) : path_(std::move(path)) {}

  // Grows the reserve to its full size. Returns false if the disk has too little space.
  bool refill();

  // Frees the reserve while `work` runs, then refills it as far as possible. `work` gets the number
  // of bytes freed, and must not call this object.
  void lend(const std::function<void(std::int64_t)>& work);

 private:
  void allocate();

  const std::filesystem::path path_;
  std::mutex mutex_;
  bool complete_ = false;
};

}  // namespace spillway::store
