// Buffers bytes into large writes to one contiguous range of a file. One thread at a time.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/descriptor.hpp"

namespace spillway::store {

enum class WritePath : std::uint8_t {
  direct,  // O_DIRECT: waits for the disk, but saves the kernel a copy into new pages
  cached,  // through the page cache, which absorbs bursts that the disk cannot
};

class BlockWriter {
 public:
  // A direct write's address, file position and size must be multiples of this.
  static constexpr std::size_t kAlignment = 4096;
  struct alignas(kAlignment) Block : std::array<char, std::size_t{1} << 20> {};

  BlockWriter(const Descriptor& file, std::uint64_t position, WritePath path, Block& block);

  // These set errno on failure.
  bool put(std::string_view bytes);
  bool flush();

 private:
  bool write_cached(std::size_t end);
  void write_directly(std::size_t end);
  ssize_t write_once(std::size_t end);

  const Descriptor& file_;
  WritePath path_;
  Block& block_;
  std::uint64_t position_;  // the aligned file position of the block's first byte
  std::size_t written_;     // this and `filled_` are offsets from there
  std::size_t filled_;
};

}  // namespace spillway::store
