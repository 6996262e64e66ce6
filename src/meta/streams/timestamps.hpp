// Times as RFC 3339 writes them. Any thread may call these.
#pragma once

#include <optional>
#include <string>

#include "store/streams/records.hpp"

namespace spillway::meta::streams {

// In UTC, to the millisecond.
std::string to_timestamp(store::streams::Time time);
std::optional<store::streams::Time> parse_timestamp(std::string_view text);

}  // namespace spillway::meta::streams
