// Reads small text files: configurations and secrets. Any thread may call these.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::config {

using ReadText = Expected<std::string>(const std::filesystem::path& path);

// The file may be a pipe. It may have at most 16 MiB.
Expected<std::string> read_text_file(const std::filesystem::path& path);
// For a reload. It also rejects a pipe and an empty file.
Expected<std::string> reread_text_file(const std::filesystem::path& path);
// Strips what an editor adds: a byte-order mark and trailing line endings.
Expected<std::string> read_secret_file(const std::filesystem::path& path);

std::string_view without_byte_order_mark(std::string_view text);

}  // namespace spillway::config
