#include "store/streams/sqlite/location.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/log.hpp"
#include "store/streams/sqlite_store.hpp"

namespace spillway::store::streams {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestName = 200;

// FNV-1a, which unlike std::hash is the same in every release.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

// A synced file is of no use after a power cut if the way to it is not. A parent that cannot be
// opened is not one that the router made.
void sync_ancestors(fs::path folder) {
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    const Descriptor descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor) ::fsync(descriptor.get());
  }
}

}  // namespace

fs::path database_path(const DataDirectory& directory, std::string_view realm) {
  std::string name;
  for (const char c : realm) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
                       (!name.empty() && (c == '.' || c == '-'));
    name += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  if (name.size() > kLongestName) {
    name = fmt::format("{}+{:016x}", name.substr(0, kLongestName), stable_hash(realm));
  }
  return directory.path() / "streams" / (name + ".db");
}

std::unique_ptr<sqlite::Tables> sqlite::open_tables(DataDirectory& directory,
                                                    const fs::path& path) {
  if (const auto failure = directory.claim()) throw std::runtime_error(failure->message);
  try {
    const fs::path folder = path.parent_path();
    if (::mkdir(folder.c_str(), 0700) == 0) sync_ancestors(folder);
    return std::make_unique<Tables>(path);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use the database {}: {}", path.string(), error.what()));
  }
}

}  // namespace spillway::store::streams
