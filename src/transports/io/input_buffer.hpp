// The bytes of an unfinished message. Not thread-safe.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>
#include <string>

namespace spillway::transports {

// Maps large blocks itself. malloc would keep each block that a growing message has left behind,
// which adds half as much again to `max_input`.
template <class T>
struct InputAllocator {
  using value_type = T;
  static constexpr std::size_t kMinMappedBytes = std::size_t{2} << 20;

  T* allocate(std::size_t count) {
    if (count * sizeof(T) < kMinMappedBytes) return std::allocator<T>().allocate(count);
    void* block = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(block);
  }
  void deallocate(T* block, std::size_t count) {
    if (count * sizeof(T) < kMinMappedBytes) return std::allocator<T>().deallocate(block, count);
    ::munmap(block, count * sizeof(T));
  }
  bool operator==(const InputAllocator&) const = default;
};

using InputBuffer = std::basic_string<char, std::char_traits<char>, InputAllocator<char>>;

}  // namespace spillway::transports
