#include "transports/io/input_buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace spillway::transports {
namespace {

// Below this, reusing the allocator's pages is faster than faulting in new ones.
constexpr std::size_t kMinMappedBytes = std::size_t{2} << 20;

// mremap() could choose an address itself, but the sanitizers learn of one only from mmap().
char* map_pages(std::size_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  return static_cast<char*>(address);
}

}  // namespace

InputBuffer& InputBuffer::operator=(InputBuffer&& other) noexcept {
  if (this == &other) return *this;
  clear();
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  capacity_ = std::exchange(other.capacity_, 0);
  return *this;
}

void InputBuffer::append(std::string_view more) {
  if (more.size() > capacity_ - size_) grow(std::max(size_ + more.size(), 2 * capacity_));
  std::ranges::copy(more, data_ + size_);
  size_ += more.size();
}

void InputBuffer::clear() {
  if (capacity_ >= kMinMappedBytes) {
    ::munmap(data_, capacity_);
  } else {
    delete[] data_;
  }
  data_ = nullptr;
  size_ = capacity_ = 0;
}

void InputBuffer::grow(std::size_t capacity) {
  char* const larger = capacity < kMinMappedBytes ? new char[capacity] : map_pages(capacity);
  if (capacity_ < kMinMappedBytes) {
    std::copy_n(data_, size_, larger);
    delete[] data_;
  } else if (::mremap(data_, capacity_, capacity, MREMAP_MAYMOVE | MREMAP_FIXED, larger) ==
             MAP_FAILED) {
    throw std::bad_alloc();
  }
  data_ = larger;
  capacity_ = capacity;
}

}  // namespace spillway::transports
