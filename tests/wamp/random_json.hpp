// Random valid JSON, in the forms that the fast path must take.
#pragma once

#include <array>
#include <random>
#include <string>
#include <string_view>

namespace spillway::test {

class RandomJson {
 public:
  explicit RandomJson(std::uint32_t seed) : random_(seed) {}

  std::string container(bool has_keys, std::size_t levels) {
    std::string json = (has_keys ? "{" : "[") + blanks();
    for (std::size_t left = below(6); left > 0; --left) {
      if (has_keys) json += text() + blanks() + ":" + blanks();
      json += value(levels - 1) + blanks() + (left > 1 ? "," + blanks() : "");
    }
    return json + (has_keys ? "}" : "]");
  }

  std::string publication() {
    return "[" + blanks() + "16," + blanks() + std::to_string(random_()) + blanks() + ",{" +
           blanks() + "},\"a.ü\"," + blanks() + container(false, 1 + below(4)) +
           (below(2) == 0 ? "" : "," + container(true, 1 + below(3))) + blanks() + "]" + blanks();
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string one_of(std::initializer_list<std::string_view> choices) {
    return std::string(choices.begin()[below(choices.size())]);
  }
  std::string blanks() { return one_of({"", "", "", "", " ", " ", "\r\n\t", "\n      "}); }

  std::string digits(std::size_t most) {
    std::string text(1 + below(most), '0');
    for (char& digit : text) digit = static_cast<char>('0' + below(10));
    return text;
  }

  std::string number() {
    std::string text = one_of({"", "", "-"});
    text += below(4) == 0 ? "0"
                          : std::to_string(1 + below(9)) +
                                (below(2) == 0 ? "" : digits(below(8) == 0 ? 22 : 5));
    if (below(2) == 0) text += "." + digits(below(4) == 0 ? 16 : 6);
    if (below(5) == 0) text += one_of({"e", "E", "e-", "E+"}) + digits(2);
    return text;
  }

  std::string text() {
    std::string json = "\"";
    for (std::size_t left = below(below(8) == 0 ? 60 : 5); left > 0; --left) {
      json += one_of({"a", "id", "some words ", "[", "}", ",", ":", "1e", "\x7f", "é", "再", "🎉",
                      "\\\"", "\\\\", "\\n", "\\/", "\\u00E9", "\\u001f", "\\ud83c\\udf89"});
    }
    return json + "\"";
  }

  std::string value(std::size_t levels) {
    const std::size_t kind = below(levels > 0 ? 9 : 6);
    if (kind >= 6) return container(kind == 6, levels);
    if (kind >= 3) return number();
    return kind == 0 ? one_of({"true", "false", "null"}) : text();
  }

  std::mt19937 random_;
};

}  // namespace spillway::test
