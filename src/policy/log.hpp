// Logging goes through spdlog's default logger, which an embedding program may replace.
#pragma once

#include <spdlog/spdlog.h>

#include <string>
#include <string_view>

namespace spillway {

// A client's text, made fit for a log line or an error: quoted, escaped and cut short.
std::string quote(std::string_view text);

}  // namespace spillway
