#include <doctest/doctest.h>

#include <random>
#include <vector>

#include "wamp/codec/readers.hpp"
#include "wamp/support.hpp"

namespace spillway::wamp {
namespace {

std::string summary(const Envelope& envelope) {
  std::string text;
  for (std::size_t index = 0; index < envelope.size; ++index) {
    const Element& element = envelope.elements[index];
    text += std::to_string(static_cast<int>(element.kind)) + ":" + std::string(element.bytes) + ":";
    if (element.kind == Element::Kind::id) text += std::to_string(element.id);
    if (element.kind == Element::Kind::text) text += element.text;
    if (element.kind >= Element::Kind::list) text += element.empty ? "empty" : "filled";
  }
  return text;
}

using FastSplit = bool (*)(std::string_view, Envelope&);
using FullSplit = ParseError (*)(std::string_view, Envelope&);

// Returns how many damaged copies of `sample` the scanner accepted.
std::size_t compare_on_damaged(const std::string& sample, const std::string& alphabet,
                               FastSplit split_fast, FullSplit split_full) {
  std::mt19937 random(1);
  std::size_t accepted = 0;
  for (int round = 0; round < 50'000; ++round) {
    std::string text = sample;
    for (auto edits = random() % 3 + 1; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    if (random() % 8 == 0) text.erase(random() % text.size(), random() % text.size());
    // With nothing behind it, so that a sanitizer sees a read past the end.
    const std::vector<char> exact(text.begin(), text.end());
    Envelope plain{.max_nesting = 1 + random() % 6};
    if (!split_fast({exact.data(), exact.size()}, plain)) {
      REQUIRE(plain.size == 0);
      continue;
    }
    ++accepted;
    CAPTURE(text);
    Envelope full{.max_nesting = plain.max_nesting};
    REQUIRE(split_full(text, full) == ParseError::none);
    REQUIRE(summary(plain) == summary(full));
  }
  return accepted;
}

TEST_CASE("whatever the JSON fast path accepts, the full parser reads the same way") {
  const std::string sample =
      R"([16,9007199254740992,{},"a.b",["some text past sixteen bytes",-0.5,10,[true,{"k":null}]],{"":false,"z":"y"}])";
  const std::string alphabet = std::string("[]{},:\"\\-.019eE !#tn\x1f\x7f\x80\xff") + '\0';
  CHECK(compare_on_damaged(sample, alphabet, split_json_fast, split_json) > 1000);
}

TEST_CASE("whatever the MessagePack fast path accepts, the full parser reads the same way") {
  const Value args{std::string(40, 'x'),
                   "é",
                   -0.5,
                   300,
                   -3,
                   -70'000,
                   Value::binary({1, 255}),
                   {true, {{"k", nullptr}}},
                   std::vector<int>(17, 1)};
  const std::string sample = test::reference_bytes(
      test::kMsgpack, {16, kMaxId, Value::object(), "a.b", args, {{"", false}, {"z", "y"}}});
  std::string alphabet;
  for (int byte = 0; byte < 256; ++byte) alphabet += static_cast<char>(byte);
  CHECK(compare_on_damaged(sample, alphabet, split_msgpack_fast, split_msgpack) > 1000);
}

TEST_CASE(
    "the plain JSON scanner finds the end of text of any length, and any byte that is not plain") {
  for (std::size_t size = 0; size < 70; ++size) {
    const std::string message = R"([16,1234567,{},"a",[")" + std::string(size, 'x') + "\"]]";
    Envelope envelope{.max_nesting = 2};
    REQUIRE(split_json_fast(message, envelope));
    CHECK(envelope.elements[4].bytes.size() == size + 4);
    for (std::size_t at = 0; at < size; ++at) {
      for (const char byte : {'"', '\\', '\n', '\x80'}) {
        std::string damaged = message;
        damaged[message.size() - 4 - at] = byte;
        envelope.size = 0;
        CHECK_FALSE(split_json_fast(damaged, envelope));
      }
    }
  }
}

TEST_CASE("a byte that is not UTF-8 is found wherever it stands") {
  for (std::size_t size = 1; size < 70; ++size) {
    CHECK(is_utf8(std::string(size, 'x')));
    for (std::size_t at = 0; at < size; ++at) {
      CHECK_FALSE(is_utf8(std::string(size, 'x').replace(at, 1, "\xff")));
    }
  }
}

}  // namespace
}  // namespace spillway::wamp
