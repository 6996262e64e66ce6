// The bytes of an unfinished message. A large one has a mapping of its own, which grows without a
// copy and goes back to the system at once. Copies would stall the thread when many messages grow
// together, and malloc would keep their old blocks, which adds half again to `max_input`. Not
// thread-safe.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace spillway::transports {

class InputBuffer {
 public:
  InputBuffer() = default;
  InputBuffer(InputBuffer&& other) noexcept { *this = std::move(other); }
  InputBuffer& operator=(InputBuffer&& other) noexcept;
  ~InputBuffer() { clear(); }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  std::span<char> bytes() { return {data_, size_}; }

  void append(std::string_view more);
  // Also frees the memory.
  void clear();

 private:
  void grow(std::size_t capacity);

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace spillway::transports
