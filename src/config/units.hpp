// Parses and formats sizes and durations: "256 MiB", "1.5GiB", "500ms", "1h30m".
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::config {

// kB, MB, GB and TB are powers of 1000, and KiB, MiB, GiB and TiB of 1024. A bare "M" could be
// either, so it is not a unit.
std::optional<std::uint64_t> parse_size(std::string_view text);
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// These use the largest unit that is exact.
std::string format_size(std::uint64_t bytes);
std::string format_duration(std::chrono::milliseconds duration);

}  // namespace spillway::config
