// The database schema and its migrations. Called by the thread that opens the database.
#pragma once

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

// How long to wait for another program's lock on the database.
inline constexpr std::chrono::seconds kLockTimeout{5};

// Creates the database, or checks and migrates it. Throws DatabaseError, without writing anything,
// if it is damaged, belongs to another program, or is from a newer release.
Database open_database(const std::filesystem::path& path);

// Opens a database again that this process has already checked. Throws DatabaseError.
Database reopen_database(const std::filesystem::path& path);

// Opens the database read-only, with the same checks. Nullopt if it has no tables yet.
std::optional<Database> read_database(const std::filesystem::path& path);

// The sum of the wall clock's jumps. Add it to a delay's stored due time to get wall-clock time.
Time::duration clock_skew(Database& database);

}  // namespace spillway::store::sqlite
