// Ids of the global scope, which the specification wants drawn uniformly. Any thread may draw.
#pragma once

#include <cstdint>

#include "wamp/ids.hpp"

namespace spillway::wamp {

// Quick, but predictable from earlier draws: nothing may rest on such an id being secret.
std::uint64_t random_id_number();

template <class Id>
Id random_id() {
  return Id{random_id_number()};
}

}  // namespace spillway::wamp
