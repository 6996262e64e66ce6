// The Store of a standalone router: one SQLite database per realm, on threads that all share.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "store/data_directory.hpp"
#include "store/store.hpp"

namespace spillway::store {

// Runs a task later on the realm's thread. Any thread may call it.
using Post = std::function<void(std::function<void()>)>;

std::filesystem::path database_path(const DataDirectory& directory, std::string_view realm);

// Opens the realm's database now if it exists or `create` is set, and otherwise on the first write.
// Migrates one of an earlier format. Throws std::runtime_error as open_database() does.
std::unique_ptr<Store> open_sqlite_store(DataDirectory& directory, std::string_view realm,
                                         bool create, const Post& post);

}  // namespace spillway::store
