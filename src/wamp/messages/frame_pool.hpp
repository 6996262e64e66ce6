// A pooled allocator for frames. A loop turn allocates hundreds and then frees them all, often on
// another thread, which is malloc's slowest case. Any thread may call these.
#pragma once

#include <cstddef>

namespace spillway::frame_pool {

// Larger blocks come straight from the allocator.
inline constexpr std::size_t kMaxPooledSize = 2048;
inline constexpr std::size_t kSizeStep = 64;

// The size of the block that a request for `size` bytes gets.
constexpr std::size_t block_size(std::size_t size) {
  return size > kMaxPooledSize ? size : (size + kSizeStep - 1) / kSizeStep * kSizeStep;
}

// `size` must not be zero, and must be the same in both calls. Each thread caches at most 64 free
// blocks of each size, and the central cache holds up to 4 MiB more.
void* allocate(std::size_t size);
void deallocate(void* block, std::size_t size);

// Prefetches the start of a block that is about to be used. It was last touched a whole turn ago,
// or on another core.
inline void prefetch(const void* block) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t line = 0; line < 4; ++line) {
    __builtin_prefetch(static_cast<const char*>(block) + line * kCacheLine);
  }
}

}  // namespace spillway::frame_pool
