// An input that is a list of byte strings. A separator divides them, and not a length, so that a
// mutation that changes one's size leaves the others as they are.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spillway::fuzz {

inline constexpr std::string_view kSeparator = "\xfe--\xfe";

inline std::vector<std::string_view> split(std::string_view input) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = input.find(kSeparator)) != std::string_view::npos;) {
    pieces.push_back(input.substr(0, end));
    input.remove_prefix(end + kSeparator.size());
  }
  pieces.push_back(input);
  return pieces;
}

inline std::string joined(const std::vector<std::string>& pieces) {
  std::string input;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) input += kSeparator;
    input += piece;
  }
  return input;
}

}  // namespace spillway::fuzz
