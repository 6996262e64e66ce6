// Gathers bytes into large writes to one stretch of a file. One thread at a time.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policy/descriptor.hpp"

namespace spillway::store {

enum class WritePath : std::uint8_t {
  direct,  // waits for the disk, and spares the kernel a copy into fresh pages
  cached,  // through the page cache, which takes a burst that the disk cannot
};

class BlockWriter {
 public:
  // Of the address, the position and the size of a direct write.
  static constexpr std::size_t kAlignment = 4096;
  struct alignas(kAlignment) Block : std::array<char, std::size_t{1} << 20> {};

  BlockWriter(const Descriptor& file, std::uint64_t position, WritePath path, Block& block);

  // These set errno where they fail.
  bool put(std::string_view bytes);
  bool flush();

 private:
  bool write_cached(std::size_t end);
  void write_directly(std::size_t end);
  ssize_t write_once(std::size_t end);

  const Descriptor& file_;
  WritePath path_;
  Block& block_;
  std::uint64_t position_;  // of the block's first byte, and aligned
  std::size_t written_;     // these two count from there
  std::size_t filled_;
};

}  // namespace spillway::store
