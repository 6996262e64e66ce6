// Reads the small files that people write: configurations and secrets. Any thread may call these.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "wamp/expected.hpp"

namespace spillway::router {

using ReadText = Expected<std::string>(const std::filesystem::path& path);

// The file may be a pipe, and has at most 16 MiB.
Expected<std::string> read_text_file(const std::filesystem::path& path);
// For a reload, which also refuses a pipe and an empty file.
Expected<std::string> reread_text_file(const std::filesystem::path& path);
// Without what an editor adds: a byte-order mark, and line endings at the end.
Expected<std::string> read_secret_file(const std::filesystem::path& path);

std::string_view without_byte_order_mark(std::string_view text);

}  // namespace spillway::router
