// Logging goes through spdlog's default logger, which an embedding program may replace.
#pragma once

#include <spdlog/spdlog.h>

#include <string>
#include <string_view>

namespace spillway {

// Makes untrusted text safe for a log line or an error message: quoted, escaped and truncated.
std::string quote(std::string_view text);

}  // namespace spillway
