// Upgrades a database from format version 1, in place. Each step is one transaction, so the work
// goes on where it was after a crash. Called by the thread that opens the database. All of these
// throw DatabaseError.
#pragma once

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

// Checks that a database of version 1 is whole, and that its disk has room. It writes nothing.
void check_before_migration(Database& database);
// Gives the rows of the changed tables their checksums, in the transaction that changes them.
void begin_migration(Database& database);
// Whether the database has the tables of version 2, but not all its contents are in them.
bool is_migrating(Database& database);
void finish_migration(Database& database);

// Reads a stream's events from a database of version 1.
std::vector<Event> read_version_1(Database& database, const std::string& stream, Sequence first,
                                  BatchLimit limit);

}  // namespace spillway::store::sqlite
