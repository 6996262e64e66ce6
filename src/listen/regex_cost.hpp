// What a regular expression may cost to compile and to keep. These read only its text, so they can
// refuse it before RE2 does the work. Any thread may call them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::listen {

// RE2's budget for one expression's program and its cache of states.
inline constexpr std::int64_t kRegexMaxMem = std::int64_t{64} << 10;

// Fails if the expression is too costly to compile, even if its program would be small.
std::optional<Failure> check_regex_text(std::string_view text, std::size_t max_length);

// The bytes that the compiled expression counts as, with a full cache.
std::size_t regex_memory(std::string_view text);

}  // namespace spillway::listen
