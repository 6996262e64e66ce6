// The checksum of stored and spilled bytes. Any thread may call it.
#pragma once

#include <cstdint>
#include <string_view>

namespace spillway {

// XXH3, which stored formats depend on. A `seed` ties the bytes to their place, or chains pieces.
std::uint64_t checksum_of(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace spillway
