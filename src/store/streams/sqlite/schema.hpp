// The database's format, and the way from each older one. The thread that opens it calls this.
#pragma once

#include "store/streams/sqlite/database.hpp"

namespace spillway::store::streams::sqlite {

// Creates the database, or checks it and brings it up to date. Throws DatabaseError, having written
// nothing, if it is damaged, another program's or from a newer release.
Database open_database(const std::filesystem::path& path);

// Checks the database in the same way, and changes nothing. Nothing if it has no tables yet.
std::optional<Database> read_database(const std::filesystem::path& path);

// What to add to a stored delay's due time to get the wall clock's: the sum of that clock's jumps.
Time::duration clock_skew(Database& database);

}  // namespace spillway::store::streams::sqlite
