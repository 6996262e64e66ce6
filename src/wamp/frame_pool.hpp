// The memory of frames. A loop turn makes hundreds of them and then frees them all, often on
// another thread, which is where malloc is slowest. Any thread may call these.
#pragma once

#include <cstddef>

namespace spillway::frame_pool {

// Larger blocks come straight from the allocator.
inline constexpr std::size_t kLargestPooled = 2048;
inline constexpr std::size_t kSizeStep = 64;

// What a request for `size` bytes really takes.
constexpr std::size_t block_size(std::size_t size) {
  return size > kLargestPooled ? size : (size + kSizeStep - 1) / kSizeStep * kSizeStep;
}

// `size` is not zero, and is the same in both calls. Of what is given back, each thread keeps at
// most 64 blocks of each size, and the process 4 MiB more.
void* take(std::size_t size);
void give_back(void* block, std::size_t size);

// Has the start of a block that is about to be used brought into this core's cache. It was last
// touched a whole turn ago, or on another core.
inline void prefetch(const void* block) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t line = 0; line < 4; ++line) {
    __builtin_prefetch(static_cast<const char*>(block) + line * kCacheLine);
  }
}

}  // namespace spillway::frame_pool
