// Names and opens a realm's database in the data directory. Any thread may call these.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.hpp"
#include "store/sqlite/sqlite_store.hpp"
#include "store/sqlite/tables.hpp"

namespace spillway::store {
namespace {

namespace fs = std::filesystem;

// A synced file can still be lost in a power cut unless its parent directories are synced too. A
// parent that cannot be opened was not created by the router, and is skipped.
void sync_ancestors(fs::path folder) {
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    const Descriptor descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor) ::fsync(descriptor.get());
  }
}

// SQLite creates files even to open a database, which may need the reserve.
std::unique_ptr<sqlite::Tables> open_despite_full_disk(const fs::path& path, DiskReserve& reserve) {
  std::unique_ptr<sqlite::Tables> tables;
  try {
    tables = std::make_unique<sqlite::Tables>(path);
  } catch (const sqlite::DatabaseError& error) {
    if (error.cause() != sqlite::DatabaseError::Cause::disk) throw;
    reserve.lend([&](std::int64_t /*lent*/) {
      tables = std::make_unique<sqlite::Tables>(path);
      tables->checkpoint();
    });
  }
  reserve.refill();
  return tables;
}

}  // namespace

fs::path database_path(const DataDirectory& directory, std::string_view realm) {
  return directory.path() / "streams" / (file_name_of(realm) + ".db");
}

std::unique_ptr<sqlite::Tables> sqlite::open_tables(DataDirectory& directory,
                                                    const fs::path& path) {
  if (const auto failure = directory.claim()) throw std::runtime_error(failure->message);
  try {
    const fs::path folder = path.parent_path();
    if (::mkdir(folder.c_str(), 0700) == 0) sync_ancestors(folder);
    return open_despite_full_disk(path, directory.disk_reserve());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use the database {}: {}", path.string(), error.what()));
  }
}

}  // namespace spillway::store
