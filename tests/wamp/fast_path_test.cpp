#include <doctest/doctest.h>

#include <charconv>
#include <cmath>
#include <functional>
#include <random>
#include <set>
#include <vector>

#include "wamp/codec/readers.hpp"
#include "wamp/codec/writers.hpp"
#include "wamp/messages/serializer.hpp"
#include "wamp/random_json.hpp"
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

using FastSplit = std::function<bool(std::string_view, Envelope&)>;
using FullSplit = ParseError (*)(std::string_view, Envelope&);

// One for each instruction set that this processor has.
std::vector<FastSplit> json_scanners() {
  std::vector<FastSplit> scanners;
  for (const auto set : {InstructionSet::portable, InstructionSet::avx2, InstructionSet::avx512}) {
    if (set > kBestInstructionSet) break;
    scanners.emplace_back([set](std::string_view message, Envelope& envelope) {
      return split_json_fast(message, envelope, set);
    });
  }
  return scanners;
}

// Returns whether the scanners accept the message. They must all agree, with the full parser too.
bool is_accepted(const std::string& message, const std::vector<FastSplit>& scanners,
                 FullSplit split_full, std::size_t max_nesting = 128) {
  CAPTURE(message);
  // With nothing around it, so that a sanitizer sees a read past either end.
  const std::vector<char> exact(message.begin(), message.end());
  std::set<std::string> results;
  for (const FastSplit& split_fast : scanners) {
    Envelope envelope{.max_nesting = max_nesting};
    const bool accepts = split_fast({exact.data(), exact.size()}, envelope);
    REQUIRE((accepts || envelope.size == 0));
    results.insert(summary(envelope));
  }
  REQUIRE(results.size() == 1);
  if (results.begin()->empty()) return false;
  Envelope full{.max_nesting = max_nesting};
  REQUIRE(split_full(message, full) == ParseError::none);
  REQUIRE(*results.begin() == summary(full));
  return true;
}

std::string damaged(std::string text, std::string_view alphabet, std::mt19937& random) {
  for (auto edits = random() % 3 + 1; edits > 0 && !text.empty(); --edits) {
    text.replace(random() % text.size(), random() % 3, random() % 2,
                 alphabet[random() % alphabet.size()]);
  }
  if (random() % 8 == 0) text.erase(random() % (text.size() + 1), random() % 100);
  return text;
}

TEST_CASE("the JSON fast path takes objects, floats, escapes, other scripts and spaces") {
  test::RandomJson random(1);
  const auto scanners = json_scanners();
  for (int round = 0; round < 2000; ++round) {
    const std::string message = random.publication();
    CAPTURE(message);
    REQUIRE(is_accepted(message, scanners, split_json));
  }
}

TEST_CASE("whatever the JSON fast path accepts, the full parser reads the same way") {
  using namespace std::string_literals;
  const std::string alphabet = "[]{},,::\"\"\\\\-+.019eEud !#tn\n\x1f\x7f\x80\xff\0"s;
  test::RandomJson samples(2);
  std::mt19937 random(1);
  const auto scanners = json_scanners();
  std::size_t accepted = 0;
  for (int round = 0; round < 1000; ++round) {
    const std::string sample = samples.publication();
    for (int copy = 0; copy < 25; ++copy) {
      accepted +=
          is_accepted(damaged(sample, alphabet, random), scanners, split_json, 1 + random() % 8)
              ? 1U
              : 0U;
    }
  }
  CHECK(accepted > 1000);
}

TEST_CASE("each mistake in JSON is found at every place in a window") {
  const auto scanners = json_scanners();
  for (const std::string mistake : {"01",
                                    "-",
                                    "-a",
                                    "1.",
                                    ".5",
                                    "1.e1",
                                    "1e",
                                    "1e+",
                                    "1e999",
                                    "+1",
                                    "1.2.3",
                                    "1e1e1",
                                    "1 2",
                                    "tru",
                                    "nulll",
                                    "True",
                                    "1,,2",
                                    "[1,]",
                                    "[,1]",
                                    "[1}",
                                    "{]",
                                    "[]1",
                                    "[][]",
                                    "1:2",
                                    R"({"a"})",
                                    R"({"a":})",
                                    R"({"a":1,})",
                                    R"({"a":1,2})",
                                    R"({"a":"b":1})",
                                    R"({1:2})",
                                    R"({[]:2})",
                                    R"(["a":1])",
                                    R"("a""b")",
                                    R"("a"1)",
                                    R"("\x")",
                                    R"("\u12g4")",
                                    R"("\ud83c")",
                                    R"("\udf89")",
                                    R"("\ud83c\u0041")",
                                    R"(\")",
                                    "\"\t\"",
                                    "\"\xc3\"",
                                    "\"\xed\xa0\x80\"",
                                    "\x0b"}) {
    for (std::string before; before.size() < 70; before += 'x') {
      const auto message = [&](const std::string& item) {
        return (R"([16,1,{},"a",[0,")" + before).append("\",").append(item).append(",0]]");
      };
      CAPTURE(message(mistake));
      REQUIRE(is_accepted(message("0"), scanners, split_json));
      REQUIRE_FALSE(is_accepted(message(mistake), scanners, split_json));
    }
  }
}

TEST_CASE("the JSON fast path holds to the limit on nesting") {
  for (std::size_t levels = 1; levels < 70; ++levels) {
    const std::string message = "[16," + std::string(levels, '[') + std::string(levels, ']') + "]";
    CHECK_FALSE(is_accepted(message, json_scanners(), split_json, levels));
    CHECK(is_accepted(message, json_scanners(), split_json, levels + 1) == (levels <= 62));
  }
}

TEST_CASE("whatever a binary fast path accepts, the full parser reads the same way") {
  const Value args{std::string(40, 'x'),
                   "é",
                   "sixteen letters.",
                   -0.1,
                   300,
                   -3,
                   -70'000,
                   Value::binary({1, 255}),
                   {true, {{"k", nullptr}}},
                   std::vector<int>(17, 1)};
  const Value message{16, kMaxId, Value::object(), "a.b", args, {{"", false}, {"z", "y"}}};
  std::string alphabet;
  for (int byte = 0; byte < 256; ++byte) alphabet += static_cast<char>(byte);
  std::mt19937 random(1);
  const auto compare = [&](Serializer serializer, const std::vector<FastSplit>& scanner,
                           FullSplit full) {
    const std::string sample = test::reference_bytes(serializer, message);
    CHECK(is_accepted(sample, scanner, full));
    std::size_t accepted = 0;
    for (int round = 0; round < 25'000; ++round) {
      accepted +=
          is_accepted(damaged(sample, alphabet, random), scanner, full, 1 + random() % 8) ? 1U : 0U;
    }
    CHECK(accepted > 500);
  };
  compare(Serializer::msgpack, {split_msgpack_fast}, split_msgpack);
  compare(Serializer::cbor, {split_cbor_fast}, split_cbor);
}

TEST_CASE("transcoding gives the bytes that the full readers give") {
  test::RandomJson random(3);
  const auto compare = [](Serializer from, const std::string& bytes, Serializer to) {
    const std::vector<char> exact(bytes.begin(), bytes.end());
    Buffer fast;
    Buffer full;
    const bool fits =
        with_writer(to, full, [&](auto& writer) { return emit_value(from, bytes, writer); });
    REQUIRE(transcode(from, {exact.data(), exact.size()}, to, fast) == fits);
    if (fits) REQUIRE(fast.view() == full.view());
    return fits ? std::string(full.view()) : "";
  };
  for (int round = 0; round < 1000; ++round) {
    const std::string json = random.container(round % 2 == 0, 3);
    CAPTURE(json);
    for (const auto from : {Serializer::msgpack, Serializer::cbor}) {
      const std::string bytes = compare(Serializer::json, json, from);
      if (bytes.empty()) continue;
      for (const Serializer to : kSerializers) compare(from, bytes, to);
    }
    Value options;
    const bool fits = decode_into(options, Serializer::json, json);
    REQUIRE((fits ? std::optional(options) : std::nullopt) == to_value(Serializer::json, json));
  }
}

TEST_CASE("the usual options of a publication become flags, and no others are lost") {
  Decoder decoder;
  const std::vector<std::pair<std::string, bool>> cases{
      {R"({"acknowledge":true})", true},
      {R"({"exclude_me":false})", true},
      {R"({"acknowledge":true,"exclude_me":false})", true},
      {R"({"acknowledge":false})", false},
      {R"({"acknowledge":1})", false},
      {R"({"exclude_me":true})", false},
      {R"({"acknowledge":true,"retain":true})", false}};
  for (const auto& [text, is_flags] : cases) {
    // Twice in each, since the decoder remembers the last.
    for (const Serializer serializer :
         {test::kJson, test::kJson, test::kCbor, test::kCbor, test::kMsgpack}) {
      const std::string bytes = test::reference_bytes(serializer, {16, 1, Value::parse(text), "a"});
      CAPTURE(bytes);
      const auto message = decoder.decode(serializer, bytes);
      const auto& publish = std::get<Publish>(*message);
      CHECK(publish.options.is_null() == is_flags);
      CHECK(publish.all_options().dump() == text);
      CHECK(encode(serializer, *message)->bytes() == bytes);
    }
  }
}

TEST_CASE("a float with few decimals is written as the standard library writes it") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const auto digits = static_cast<double>(random() >> (10 + random() % 54));
    const double value = (round % 2 == 0 ? digits : -digits) / std::pow(10, 1 + random() % 8);
    if (value == std::floor(value)) continue;
    std::array<char, 32> expected{};
    std::to_chars(expected.data(), &expected.back(), value);
    REQUIRE(to_bytes(Serializer::json, value) == expected.data());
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
