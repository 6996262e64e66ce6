// Random ids for WAMP's global scope, uniform as the specification requires. Any thread may call
// these.
#pragma once

#include <cstdint>

#include "wamp/messages/ids.hpp"

namespace spillway::wamp {

// Fast, but predictable from earlier ids. Never rely on such an id being secret.
std::uint64_t random_id_number();

template <class Id>
Id random_id() {
  return Id{random_id_number()};
}

}  // namespace spillway::wamp
