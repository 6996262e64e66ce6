#include "store/data_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <stdexcept>

#include "policy/log.hpp"
#include "store/segment_file.hpp"

namespace spillway::store {
namespace {

namespace fs = std::filesystem;

// An abstract socket is a name that the kernel frees with its process, and that needs no file.
// False only if another process holds the name.
bool reserve_name(const fs::path& path, Descriptor& holder) {
  holder = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to(&address.sun_path[1], "spillway-data-{:016x}", fs::hash_value(path / ""));
  return ::bind(holder.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno != EADDRINUSE;
}

// Spill files mean nothing without the sessions that they were for.
void remove_spill_files(const fs::path& folder) {
  std::size_t removed = 0;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == kSegmentExtension && fs::remove(entry, ignored)) ++removed;
  }
  if (removed > 0) {
    spdlog::warn("removed {} spill files that an earlier run left in {}", removed, folder.string());
  }
}

}  // namespace

std::string last_error() { return std::generic_category().message(errno); }

DataDirectory::DataDirectory(const fs::path& path, bool reserve)
    : path_(fs::weakly_canonical(fs::absolute(path))) {
  if (reserve && !reserve_name(path_, reservation_)) throw std::runtime_error(in_use().message);
  if (!fs::exists(path_)) return;
  if (const auto failure = claim()) throw std::runtime_error(failure->message);
}

std::optional<Failure> DataDirectory::claim() {
  const std::scoped_lock guard(mutex_);
  const auto unusable = [&](const std::string& cause) {
    return Failure{fmt::format("cannot use the data directory {}: {}", path_.string(), cause)};
  };
  std::error_code error;
  if (!fs::is_directory(path_, error) && !fs::create_directories(path_, error) && error) {
    return unusable(error.message());
  }
  if (lock_) return std::nullopt;

  Descriptor lock(::open((path_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) return unusable(last_error());
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? in_use() : unusable(last_error());
  }
  lock_ = std::move(lock);
  remove_spill_files(spill_path());
  return std::nullopt;
}

Failure DataDirectory::in_use() const {
  return {fmt::format("the data directory {} is in use by another router: give each its own",
                      path_.string())};
}

}  // namespace spillway::store
