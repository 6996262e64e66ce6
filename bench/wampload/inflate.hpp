// Reads a message of permessage-deflate without context takeover.
#pragma once

#include <libdeflate.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace wampload {

// The result lasts until the thread's next call.
inline std::string_view inflated(std::string_view payload) {
  // What the sender has left out, and then the empty final block that libdeflate needs.
  constexpr std::string_view kEnd("\0\0\xff\xff\x03\0", 6);
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      kDecompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  thread_local std::string input;
  thread_local std::array<char, 1 << 17> output;
  input.assign(payload).append(kEnd);
  std::size_t size = 0;
  if (libdeflate_deflate_decompress(kDecompressor.get(), input.data(), input.size(), output.data(),
                                    output.size(), &size) != LIBDEFLATE_SUCCESS) {
    throw std::runtime_error("a compressed message is damaged");
  }
  return {output.data(), size};
}

}  // namespace wampload
