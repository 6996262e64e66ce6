#include "base/checksum.hpp"

#include <xxhash.h>

#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // makes the same call use the processor's widest vectors
#endif

namespace spillway {

std::uint64_t checksum_of(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace spillway
