// The decoder, in each serializer. The input is the serializer, the nesting limit and a message.
#include "fuzz/values.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/codec/encoder.hpp"
#include "wamp/codec/readers.hpp"
#include "wamp/codec/writers.hpp"

namespace spillway::fuzz::envelope {
namespace {

using wamp::Element;
using wamp::Envelope;
using wamp::ParseError;

bool is_same(const Element& a, const Element& b) {
  return a.kind == b.kind && a.bytes == b.bytes && (a.kind != Element::Kind::id || a.id == b.id) &&
         (a.kind != Element::Kind::text || a.text == b.text) &&
         (a.kind < Element::Kind::list || a.empty == b.empty);
}

void check_fast_path(const auto& split_fast, const Envelope& full, ParseError result) {
  Envelope fast{.max_nesting = full.max_nesting};
  if (!split_fast(fast)) return;
  require(result == ParseError::none, "the full reader accepts what the fast path does");
  require(
      fast.size == full.size && std::equal(fast.elements.begin(), fast.elements.begin() + fast.size,
                                           full.elements.begin(), is_same),
      "the fast path and the full reader find the same elements");
}

// The full reader of JSON is simdjson.
void check_fast_paths(Serializer serializer, std::string_view message, const Envelope& full,
                      ParseError result) {
  if (serializer != Serializer::json) {
    const auto split =
        serializer == Serializer::msgpack ? wamp::split_msgpack_fast : wamp::split_cbor_fast;
    return check_fast_path([&](Envelope& fast) { return split(message, fast); }, full, result);
  }
  for (const auto set : {InstructionSet::portable, InstructionSet::avx2, InstructionSet::avx512}) {
    if (set > kBestInstructionSet) break;
    check_fast_path([&](Envelope& fast) { return wamp::split_json_fast(message, fast, set); }, full,
                    result);
  }
}

// Without the fast path, the bytes could differ only in the size of a long container's head.
void check_transcoding(Serializer from, std::string_view container) {
  for (const Serializer to : wamp::kSerializers) {
    Buffer fast;
    Buffer full;
    const bool fits = wamp::with_writer(
        to, full, [&](auto& writer) { return wamp::emit_value(from, container, writer); });
    require(wamp::transcode(from, container, to, fast) == fits,
            "the fast path transcodes what the full reader does");
    require(!fits || full.size() > 16'000 || fast.view() == full.view(),
            "the fast path transcodes to the same bytes");
  }
}

// Of valid JSON. A tree would not do, as it forgets the first value of a repeated key.
std::size_t depth_of(std::string_view json) {
  std::size_t depth = 0;
  std::size_t deepest = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '\\') ++at;
    if (c == '"') in_text = !in_text;
    if (!in_text && (c == '[' || c == '{')) deepest = std::max(deepest, ++depth);
    if (!in_text && (c == ']' || c == '}')) --depth;
  }
  return deepest;
}

// nlohmann refuses an integer past the range of a double.
bool has_long_integer(std::string_view json) {
  std::size_t run = 0;
  return std::ranges::any_of(
      json, [&](char c) { return (run = c >= '0' && c <= '9' ? run + 1 : 0) > 308; });
}

bool mentions_non_finite(std::string_view json) {
  return json.find("NaN") != json.npos || json.find("Infinity") != json.npos;
}

void check_element(const Element& element, const Value& expected, Serializer serializer) {
  require(reference_parse(serializer, element.bytes).has_value(), "an element is one whole value");
  if (expected.is_structured()) {
    require(element.kind == (expected.is_array() ? Element::Kind::list : Element::Kind::dictionary),
            "a list or a dictionary is seen as one");
    require(element.empty == expected.empty(), "an empty container is seen as one");
  }
  if (expected.is_number_unsigned() && expected.get<std::uint64_t>() <= kMaxId) {
    require(element.kind == Element::Kind::id, "an id is seen as one");
  }
  if (element.kind == Element::Kind::id) require(expected == element.id, "an id is exact");
  if (element.kind == Element::Kind::text) {
    require(expected.is_string() && expected.get_ref<const std::string&>() == element.text,
            "text is exact");
  }
}

void check_split(Serializer serializer, std::string_view message, std::size_t max_nesting) {
  Envelope envelope{.max_nesting = max_nesting};
  const auto split = std::array{wamp::split_json, wamp::split_msgpack,
                                wamp::split_cbor}[wamp::index_of(serializer)];
  const ParseError result = split(message, envelope);
  check_fast_paths(serializer, message, envelope, result);
  if (result == ParseError::none) check_transcoding(serializer, message);
  // nlohmann's binary readers recurse without a limit, and throw at an absurd length.
  if (serializer != Serializer::json && result != ParseError::none) return;
  if (serializer == Serializer::json && has_long_integer(message)) return;

  const auto expected = reference_parse(serializer, message);
  if (serializer == Serializer::json) {
    const bool is_valid = expected && expected->is_array() &&
                          expected->size() <= Envelope::kMaxElements &&
                          depth_of(message) <= max_nesting;
    require(is_valid || result != ParseError::none, "invalid JSON is refused");
    require(result != ParseError::needs_rewrite || mentions_non_finite(message),
            "JSON is rewritten only for what it lacks");
    require(!is_valid || result == ParseError::none, "valid JSON within the limits is accepted");
  }
  if (!expected || result != ParseError::none) return;
  require(expected->is_array() && expected->size() == envelope.size, "each element is found");
  for (std::size_t index = 0; index < envelope.size; ++index) {
    check_element(envelope.elements[index], (*expected)[index], serializer);
  }
}

void check_decode(Serializer serializer, std::string_view bytes, std::size_t max_nesting) {
  wamp::Decoder decoder(max_nesting);
  const auto message = decoder.decode(serializer, bytes);
  if (!message) {
    const std::string& cause = message.error().message;
    require(!cause.empty() && is_utf8(cause), "a refusal names its cause");
    const auto substitute = decoder.salvage(serializer, bytes, cause);
    return require(!substitute || wamp::encode(Serializer::cbor, *substitute),
                   "what stands for a refused message is whole");
  }
  const FrameRef frame = wamp::encode(serializer, *message);
  // JSON has no way to write text that starts with a NUL, but takes it where it is not base64.
  // It takes NaN too.
  if (!frame) {
    return require(serializer == Serializer::json &&
                       (bytes.find("\"\\u0000") != bytes.npos || mentions_non_finite(bytes)),
                   "a serializer holds what it has decoded");
  }
  const auto again = decoder.decode(serializer, frame->bytes());
  require(bool(again), "what the encoder writes decodes");
  const FrameRef second = wamp::encode(serializer, *again);
  require(second && second->bytes() == frame->bytes(), "a second round changes nothing");
}

void run(std::string_view bytes) {
  Input input(bytes);
  const Serializer serializer = input.one_of(wamp::kSerializers);
  const std::size_t max_nesting = input.one_of(std::array<std::size_t, 3>{128, 5, 6});
  const ExactCopy message(input.rest());
  check_split(serializer, message.view(), max_nesting);
  check_decode(serializer, message.view(), max_nesting);
}

Seeds seeds() {
  Seeds seeds = in_each_serializer(
      {
          R"([1,"realm1",{"roles":{"callee":{"features":{"call_canceling":true}}}}])",
          R"([16,9007199254740992,{},"a.b",["some longer text",-0.5,10,[true,{"k":null}]],{"":false}])",
          R"( [ 48 , 2.0 , null , "caf\u00e9.\ud83d\ude00" , [ 1e3 , "\"\\" ] , { } ] )",
          R"([8,68,7,{"a":"\u0000AQID"},"app.error",[18446744073709551616],{"a":[[[]]]}])",
          R"([35,0,{"subscription":3,"reason":"x"}])",
          R"([6,{},"wamp.close.close_realm"])",
          R"([18446744073789550000066,"a\n","a text that is too long to be held in place\n",""])",
          R"([70,1,{"progress":true},[]])",
          R"([16, 7, {}, "px", [{"id": 482113, "bid": 1.08412, "change": -3.1e-05, "open": true, "tags": ["fx", "a string that reaches well into the next window"], "text": "Grüße \"heute\" \ud83c\udf89\n", "to": null}]])",
      },
      "\1");
  using namespace std::string_literals;
  seeds.push_back("\0\0"s + R"([16,0,[],"\ud83d",[NaN,null,-Infinity],{"\ude00":Infinity}])");
  seeds.push_back("\0\0"s + R"([48,1,{"progress":true,"x":18446744073709551616},"p",{"1":2}])");
  // PHP's objects and strings of bytes; keys of kwargs that are not strings.
  seeds.push_back("\1\0\x95\x46\x01\x81\xc0\xa8stdClass\x91\xa1\xff\x82\xc0\xa8stdClass\x01\x02"s);
  seeds.push_back("\2\0\x85\x18\x46\x01\xa0\x81\x63\xed\xa0\xbd\xa2\x01\x02\xf6\xc1\x00"s);
  return seeds;
}

const Target kTarget("envelope", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::envelope
