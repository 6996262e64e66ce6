// Counts the values in a payload without decoding it into a tree. Any thread may call it.
#pragma once

#include <cstddef>

#include "wamp/messages/payload.hpp"

namespace spillway::wamp {

// Each list and dictionary counts as a value, and so does everything in it. Keys that are strings
// do not.
bool has_more_values_than(const Payload& payload, std::size_t max);

}  // namespace spillway::wamp
