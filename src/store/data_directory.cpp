#include "store/data_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <stdexcept>

#include "base/log.hpp"
#include "store/spill/segment_file.hpp"

namespace spillway::store {
namespace {

namespace fs = std::filesystem;

// Reserves the path of a directory that does not exist yet, by binding an abstract socket: that
// needs no file, and the kernel frees it when the process exits. Containers can share socket names
// without sharing files, so the name includes the device and inode of the nearest existing
// ancestor. Returns false only if another process holds the name.
bool hold_name_of(const fs::path& path, Descriptor& holder) {
  struct stat ancestor {};
  fs::path existing = path;
  while (::stat(existing.c_str(), &ancestor) != 0 && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  holder = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to(&address.sun_path[1], "spillway-data-{:x}-{:x}-{:x}", ancestor.st_dev,
                 ancestor.st_ino, fs::hash_value((path / "").lexically_relative(existing)));
  return ::bind(holder.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno != EADDRINUSE;
}

// Spill files are useless once their sessions are gone.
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

constexpr std::size_t kMaxFileNameLength = 200;

// FNV-1a, which unlike std::hash is the same in every release.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace

std::string file_name_of(std::string_view realm) {
  std::string name;
  for (const char c : realm) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
                       (!name.empty() && (c == '.' || c == '-'));
    name += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  if (name.size() > kMaxFileNameLength) {
    name = fmt::format("{}+{:016x}", name.substr(0, kMaxFileNameLength), stable_hash(realm));
  }
  return name;
}

DataDirectory::DataDirectory(const fs::path& path, bool hold_name)
    : path_(fs::weakly_canonical(fs::absolute(path))) {
  if (fs::exists(path_)) {
    if (const auto failure = claim()) throw std::runtime_error(failure->message);
  } else if (hold_name && !hold_name_of(path_, name_holder_)) {
    throw std::runtime_error(in_use().message);
  }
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
  if (!lock) return unusable(errno_text());
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? in_use() : unusable(errno_text());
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
