// The database schema and its migrations. Called by the thread that opens the database.
#pragma once

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

// How long to wait for another program's lock on the database.
inline constexpr std::chrono::seconds kLockTimeout{5};

// Creates the database, or opens it and migrates it if need be. It reads only a few pages of one
// that has the current format. Throws DatabaseError, without writing anything, if those are
// damaged, if it belongs to another program or a newer release, or if a migration lacks room.
Database open_database(const std::filesystem::path& path);

// Opens a database again that this process has already checked. Throws DatabaseError.
Database reopen_database(const std::filesystem::path& path);

// The format version of a database that is only to be read, or zero if it has no tables yet. Throws
// DatabaseError if this release cannot read it as it is.
std::uint64_t readable_version(Database& database);

// The sum of the wall clock's jumps. Add it to a delay's stored due time to get wall-clock time.
Time::duration clock_skew(Database& database);

}  // namespace spillway::store::sqlite
