// A growable output buffer for the writers. Its inline storage holds a typical message without an
// allocation.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

namespace spillway {

class Buffer {
 public:
  Buffer() { data_ = inline_.data(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (data_ != inline_.data()) std::allocator<char>{}.deallocate(data_, capacity_);
  }

  char* data() { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }

  // Returns space for at least `size` more bytes. Call end_at() to commit what was written.
  char* prepare(std::size_t size) {
    if (capacity_ - size_ < size) grow(size);
    return data_ + size_;
  }
  void end_at(const char* end) { size_ = static_cast<std::size_t>(end - data_); }

  void put(char byte) {
    *prepare(1) = byte;
    ++size_;
  }
  void put(std::string_view bytes) {
    end_at(std::copy(bytes.begin(), bytes.end(), prepare(bytes.size())));
  }
  // What msgpack-c's packer calls.
  void write(const char* bytes, std::size_t size) { put({bytes, size}); }

 private:
  static constexpr std::size_t kInlineSize = 1024;

  [[gnu::noinline]] void grow(std::size_t extra) {
    const std::size_t capacity = std::max(2 * capacity_, size_ + extra + kInlineSize);
    char* larger = std::allocator<char>{}.allocate(capacity);
    std::copy_n(data_, size_, larger);
    if (data_ != inline_.data()) std::allocator<char>{}.deallocate(data_, capacity_);
    data_ = larger;
    capacity_ = capacity;
  }

  std::array<char, kInlineSize> inline_;
  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = kInlineSize;
};

}  // namespace spillway
