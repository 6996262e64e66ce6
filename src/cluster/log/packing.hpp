// The log's bytes: numbers as LEB128, and texts after their length. Any thread may use these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace spillway::cluster::replicated {

struct Packer {
  template <class... Numbers>
  void numbers(Numbers... values) {
    for (std::uint64_t value : {static_cast<std::uint64_t>(values)...}) {
      for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
      bytes += static_cast<char>(value);
    }
  }
  void text(std::string_view value) {
    numbers(value.size());
    bytes += value;
  }

  std::string bytes;
};

// Past the end it yields zeros, and is no longer intact.
struct Unpacker {
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest.front());
      rest.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    intact = false;
    return 0;
  }
  template <class... Numbers>
  void numbers(Numbers&... values) {
    ((values = static_cast<Numbers>(number())), ...);
  }
  std::string_view text() {
    const std::uint64_t size = number();
    intact = intact && size <= rest.size();
    const std::string_view value = rest.substr(0, size);
    rest.remove_prefix(value.size());
    return value;
  }

  std::string_view rest;
  bool intact = true;
};

}  // namespace spillway::cluster::replicated
