#include "base/short_text.hpp"

#include <doctest/doctest.h>

#include <string>

namespace spillway::wamp {
namespace {

std::string alphabet_of(std::size_t size) {
  std::string text;
  while (text.size() < size) text += static_cast<char>('0' + text.size());
  return text;
}

TEST_CASE("text of any size is copied whole, and nothing beside it is touched") {
  for (std::size_t size = 0; size < 70; ++size) {
    const std::string text = alphabet_of(size);
    std::string room(size + 2, '-');
    CHECK(copy_short(&room[1], text) == &room[size + 1]);
    CHECK(room == "-" + text + "-");
  }
}

TEST_CASE("two texts differ wherever their difference stands") {
  for (std::size_t size = 0; size < 70; ++size) {
    const std::string text = alphabet_of(size);
    CHECK(equal_short(text, alphabet_of(size)));
    CHECK_FALSE(equal_short(text, alphabet_of(size + 1)));
    for (std::size_t at = 0; at < size; ++at) {
      CHECK_FALSE(equal_short(text, std::string(text).replace(at, 1, "-")));
    }
  }
}

}  // namespace
}  // namespace spillway::wamp
