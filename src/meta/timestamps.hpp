// Times as RFC 3339 writes them. Any thread may call these.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::meta {

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

// In UTC, to the millisecond.
std::string to_timestamp(Timestamp time);
std::optional<Timestamp> parse_timestamp(std::string_view text);

}  // namespace spillway::meta
