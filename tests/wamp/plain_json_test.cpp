#include <doctest/doctest.h>

#include <random>

#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

std::string summary(const Envelope& envelope) {
  std::string text;
  for (std::size_t index = 0; index < envelope.size; ++index) {
    const Element& element = envelope.elements[index];
    text += std::to_string(static_cast<int>(element.kind)) + ":" + std::string(element.bytes) + ":";
    if (element.kind == Element::Kind::count) text += std::to_string(element.count);
    if (element.kind == Element::Kind::text) text += element.text;
    if (element.kind >= Element::Kind::list) text += element.empty ? "empty" : "filled";
  }
  return text;
}

TEST_CASE("whatever the plain JSON scanner accepts, the full parser reads the same way") {
  const std::string sample =
      R"([16,9007199254740992,{},"a.b",["some longer text",-0.5,10,[true,{"k":null}]],{"":false,"z":"y"}])";
  const std::string alphabet = std::string("[]{},:\"\\-.019eE tn\x1f\x7f\x80\xff") + '\0';
  std::mt19937 random(1);
  std::size_t accepted = 0;
  for (int round = 0; round < 50'000; ++round) {
    std::string text = sample;
    for (auto edits = random() % 3 + 1; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    Envelope plain{.max_nesting = 3 + random() % 3};
    if (!split_plain_json(text, plain)) continue;
    ++accepted;
    CAPTURE(text);
    Envelope full{.max_nesting = plain.max_nesting};
    REQUIRE(split_json(text, full) == Fault::none);
    REQUIRE(summary(plain) == summary(full));
  }
  CHECK(accepted > 1000);
}

}  // namespace
}  // namespace spillway::wamp
