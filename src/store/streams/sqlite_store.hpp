// The store of a router that runs alone: one SQLite database and one thread for each realm.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "store/data_directory.hpp"
#include "store/streams/store.hpp"

namespace spillway::store::streams {

// Runs a task later on the realm's thread. Any thread may call it.
using Post = std::function<void(std::function<void()>)>;

std::filesystem::path database_path(const DataDirectory& directory, std::string_view realm);

// Opens the realm's database now if it exists or if `create` is set, and else on first need. Throws
// std::runtime_error, with the file as it was, if that is damaged or from a newer release.
std::unique_ptr<Store> open_sqlite_store(DataDirectory& directory, std::string_view realm,
                                         bool create, Post post);

}  // namespace spillway::store::streams
