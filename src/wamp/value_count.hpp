// How large a tree a payload would make, found without building it. Any thread may call it.
#pragma once

#include <cstddef>

#include "wamp/payload.hpp"

namespace spillway::wamp {

// Each list and dictionary counts as a value, and so does everything in it. Keys do not.
bool has_more_values_than(const Payload& payload, std::size_t most);

}  // namespace spillway::wamp
