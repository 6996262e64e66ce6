// Opens a realm's database in the data directory. Any thread may call it.
#pragma once

#include <memory>

#include "store/data_directory.hpp"
#include "store/streams/sqlite/tables.hpp"

namespace spillway::store::streams::sqlite {

// Creates what is missing. Throws std::runtime_error, naming the file and the cause.
std::unique_ptr<Tables> open_tables(DataDirectory& directory, const std::filesystem::path& path);

}  // namespace spillway::store::streams::sqlite
