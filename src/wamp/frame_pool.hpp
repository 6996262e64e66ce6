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

}  // namespace spillway::frame_pool
