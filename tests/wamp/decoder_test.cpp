#include <random>

#include "wamp/codec/transcode.hpp"
#include "wamp/messages/messages.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/support.hpp"

namespace spillway::wamp {
namespace {

using doctest::Contains;
using test::from_hex;
using test::kCbor;
using test::kJson;
using test::kMsgpack;
using test::reference_bytes;
using test::relay;

doctest::String as_json(Serializer serializer, std::string_view text) {
  return relay(serializer, test::literal_bytes(serializer, text), kJson).c_str();
}

// The message, as JSON, must give the same outcome in every serializer.
void check_everywhere(std::string_view message, const std::string& outcome,
                      std::size_t max_nesting = 128) {
  for (const Serializer serializer : kSerializers) {
    INFO(std::string{name_of(serializer)}, " ", std::string{message.substr(0, 80)});
    const std::string bytes = reference_bytes(serializer, Value::parse(message));
    CHECK(relay(serializer, bytes, kJson, max_nesting) == outcome);
  }
}

std::string nested(std::size_t depth, const std::string& core) {
  return std::string(depth, '[') + core + std::string(depth, ']');
}

TEST_CASE("a value that is read over another keeps nothing of it") {
  const std::vector<Value> values{Value::array(),
                                  {1, "two", {3, 4}, {{"k", "v"}}},
                                  {"one", 2, {"three"}, {{"other", {1}}}, 5},
                                  {{{"k", 1}}, Value::array({Value::array()})},
                                  {{"k", {1, 2}}},
                                  "text"};
  for (const Serializer serializer : kSerializers) {
    for (const Value& before : values) {
      for (const Value& after : values) {
        Value value = before;
        CHECK(decode_into(value, serializer, test::reference_bytes(serializer, after)));
        CHECK(value == after);
      }
    }
  }
}

TEST_CASE("a whole-valued float is an id") {
  check_everywhere("[17.0,1.0,9007199254740992.0]", "[17,1,9007199254740992]");
  CHECK(as_json(kJson, "[17,1e3,2]") == "[17,1000,2]");
  CHECK(as_json(kMsgpack, "93 11 d30000000000000005 02") == "[17,5,2]");
  CHECK(as_json(kCbor, "83 11 f93c00 c24105") == "[17,1,5]");
}

TEST_CASE("null stands for empty options and arguments, and is never sent") {
  check_everywhere(R"([16,1,null,"t",null,null])", R"([16,1,{},"t"])");
  check_everywhere(R"([16,1,{},"t",null,{"a":1}])", R"([16,1,{},"t",[],{"a":1}])");
  CHECK(as_json(kMsgpack, "94 46 01 d40000 d40000") == "[70,1,{}]");
  CHECK(as_json(kCbor, "84 1846 01 f7 f7") == "[70,1,{}]");
}

TEST_CASE("empty trailing arguments are left out") {
  check_everywhere("[50,1,{},[],{}]", "[50,1,{}]");
  check_everywhere("[50,1,{},[[]],{}]", "[50,1,{},[[]]]");
  CHECK(as_json(kJson, " [ 50 , 1 , { } , [\n] , {\t} ]\r\n") == "[50,1,{}]");
  CHECK(as_json(kCbor, "9f 1832 01 bfff 9fff d90103a0 ff") == "[50,1,{}]");
}

TEST_CASE("only a revocation has details") {
  check_everywhere(R"([35,0,{"subscription":2}])", R"([35,0,{"subscription":2}])");
  check_everywhere("[67,0]", "[67,0]");
  check_everywhere("[35,1,{}]", "[35,1]");
}

TEST_CASE("a request may have the id 0, and nothing else may") {
  for (const std::string message : {R"([16,0,{},"t"])", "[34,0,1]", "[49,0,{}]", "[50,0,{}]"}) {
    check_everywhere(message, message);
  }
  check_everywhere("[34,1,0]", "UNSUBSCRIBE.Subscription must be an id: an integer from 1 to 2^53");
  check_everywhere("[34,-1,1]", "UNSUBSCRIBE.Request must be an id: an integer from 0 to 2^53");
}

TEST_CASE("an empty list stands for an empty dictionary, and the reverse") {
  check_everywhere(R"([64,1,[],"p"])", R"([64,1,{},"p"])");
  check_everywhere(R"([16,1,[],"t",{},[]])", R"([16,1,{},"t"])");
  check_everywhere(R"([1,"r",{"authextra":[],"authmethods":[],"roles":[]}])",
                   R"([1,"r",{"authextra":{},"authmethods":[],"roles":{}}])");
}

TEST_CASE("a null realm is an empty one") { check_everywhere("[1,null,{}]", R"([1,"",{}])"); }

TEST_CASE("a wrong field is named") {
  for (const std::string id : {"0", "-1", "1.5", "9007199254740993", "1e300", "\"1\"", "null"}) {
    check_everywhere("[17,1," + id + "]",
                     "PUBLISHED.Publication must be an id: an integer from 1 to 2^53");
  }
  check_everywhere(R"([16,1,[1],"t"])", "PUBLISH.Options must be a dictionary");
  check_everywhere("[16,1,{},null]", "PUBLISH.Topic must be a string");
  check_everywhere(R"([16,1,{},"t",{"1":2}])", "PUBLISH.Arguments must be a list");
  check_everywhere(R"([16,1,{},"t",[],[1]])", "PUBLISH.ArgumentsKw must be a dictionary");
  check_everywhere(R"([8,7,1,{},"e"])", "ERROR.RequestType must be a message type");
  CHECK(as_json(kMsgpack, "93 46 01 81a161d40100") ==
        Contains("YIELD.Options holds an unknown extension"));
}

TEST_CASE("a wrong type or number of elements is named") {
  check_everywhere("[]", "the message is an empty list");
  check_everywhere(R"([0,16,1,{},"forged"])", "the message type 0 is unknown");
  check_everywhere("[272]", "the message type 272 is unknown");
  check_everywhere(R"(["16"])", "the message type must be a positive integer");
  check_everywhere("[16,1,{}]", "PUBLISH must have 4 to 6 elements, not 3");
  check_everywhere("[34,1,2,{}]", "UNSUBSCRIBE must have 3 elements, not 4");
  check_everywhere("[8,1,2,3,4,5,6,7]", "the message has more than 7 elements");
  for (const Serializer serializer : kSerializers) {
    CHECK(as_json(serializer, "") == Contains("is not a"));
    CHECK(as_json(serializer, "01") == Contains("is not a"));
  }
}

TEST_CASE("nesting is allowed exactly up to the limit") {
  for (const std::string core : {"", "1"}) {
    const std::string deepest = "[70,1,{}," + nested(7, core) + "]";
    check_everywhere(deepest, deepest, 8);
    check_everywhere(deepest, "YIELD.Arguments passes the nesting limit of 7", 7);
  }
  const std::string at_the_cap = "[70,1,{}," + nested(999, "1") + "]";
  check_everywhere(at_the_cap, at_the_cap, 1000);
}

TEST_CASE("endless nesting and tags do not exhaust the stack") {
  const std::string too_deep = "YIELD.Arguments passes the nesting limit of 128";
  constexpr std::size_t kDepth = 1'000'000;
  CHECK(relay(kJson, "[70,1,{}," + nested(kDepth, "") + "]", kJson) == too_deep);
  CHECK(relay(kMsgpack, from_hex("94460180") + std::string(kDepth, '\x91'), kJson) == too_deep);
  CHECK(relay(kCbor, from_hex("84184601a0") + std::string(kDepth, '\x81'), kJson) == too_deep);
  CHECK(relay(kCbor, from_hex("84184601a081") + std::string(kDepth, '\xc1') + '\1', kJson) ==
        "unrepresentable");
}

TEST_CASE("a header that claims billions of elements is refused") {
  for (const std::string claim : {"ddffffffff", "91dfffffffff", "91dbffffffff", "91c9ffffffff"}) {
    CHECK(as_json(kMsgpack, "94460180" + claim) == Contains("YIELD.Arguments is truncated"));
  }
  for (const std::string claim : {"9b", "81bb", "817b", "815b"}) {
    CHECK(as_json(kCbor, "84184601a0" + claim + "ffffffffffffffff") ==
          Contains("YIELD.Arguments is truncated"));
  }
  CHECK(as_json(kMsgpack, "ddffffffff") == Contains("more than 7 elements"));
  CHECK(as_json(kCbor, "9bffffffffffffffff") == Contains("more than 7 elements"));
}

TEST_CASE("a message that is cut short or has trailing bytes is refused") {
  const Value message = Value::parse(R"([16,300,{"a":true},"t",[1.5,"x]"],{"k":[null]}])");
  for (const Serializer serializer : kSerializers) {
    const std::string bytes = reference_bytes(serializer, message);
    for (std::size_t size = 1; size < bytes.size(); ++size) {
      CHECK(doctest::String{relay(serializer, bytes.substr(0, size), kJson).c_str()} ==
            Contains("truncated"));
    }
    for (const std::string& tail : {bytes, std::string{"]"}, std::string(1, '\0')}) {
      CHECK(relay(serializer, bytes + tail, kJson) ==
            "trailing bytes follow the end of the message");
    }
  }
}

TEST_CASE("malformed values are refused") {
  for (const std::string value :
       {"1,", "01", "nan", "-NaN", "NaN1", "{NaN:1}", "018446744073709551616", "tru", "'a'",
        "\"\n\"", "{\"a\"}", "{1:2}"}) {
    CHECK(as_json(kJson, "[70,1,{},[" + value + "]]") == "YIELD.Arguments is not valid json");
  }
  CHECK(as_json(kJson, "[70,1,{},]") == "YIELD.Arguments is not valid json");
  CHECK(as_json(kJson, "[70,1,{},[1e999]]") == Contains("too large"));
  CHECK(as_json(kMsgpack, "94460180 91c1") == "YIELD.Arguments is not valid msgpack");
  for (const std::string value :
       {"1c", "1f", "ff", "f800", "5f6161ff", "7f7fffff", "bf6161ff", "c201"}) {
    CHECK(as_json(kCbor, "84184601a0 81" + value) == "YIELD.Arguments is not valid cbor");
  }
}

TEST_CASE(
    "text that is not UTF-8, and that no stock encoder writes, is refused wherever it stands") {
  const Contains bad_text{"YIELD.Arguments holds text that is not valid UTF-8"};
  for (const std::string bad : {"\xff", "\xc0\x80", "\xed\xa0", "long enough for a word\xc3"}) {
    for (const Value& item : {Value(bad), Value{{bad, 1}}}) {
      const auto bytes = reference_bytes(kCbor, {70, 1, Value::object(), Value::array({item})});
      CHECK(doctest::String{relay(kCbor, bytes, kCbor).c_str()} == bad_text);
    }
    CHECK(as_json(kJson, "[70,1,{},[\"" + bad + "\"]]") == bad_text);
  }
  CHECK(as_json(kJson, R"([70,1,{},["\ud83"]])") == bad_text);
  CHECK(as_json(kCbor, "84184601a0 81 7f61c361a9ff") == bad_text);
}

// What a router handles in place of a message that does not decode, as JSON.
std::string salvaged(Serializer serializer, std::string_view text) {
  const std::string bytes = test::literal_bytes(serializer, text);
  Decoder decoder;
  REQUIRE_FALSE(decoder.decode(serializer, bytes));
  const auto message = decoder.salvage(serializer, bytes, "why");
  return message ? std::string{encode(kJson, *message)->bytes()} : "nothing";
}

TEST_CASE("a value that cannot be used leaves what is needed to answer its message") {
  CHECK(salvaged(kJson, R"([16,7,{"x":18446744073709551616, "acknowledge" : true },"t"])") ==
        R"([0,16,7,{"acknowledge":true},"why"])");
  CHECK(salvaged(kJson, R"([48,7,{"progress":true},"p",{"1":2}])") ==
        R"([0,48,7,{"progress":true},"why"])");
  CHECK(salvaged(kJson, R"([49,7,{"mode":"kill","x":18446744073709551616}])") ==
        R"([49,7,{"mode":"kill"}])");
  CHECK(salvaged(kJson, R"([6,{"x":18446744073709551616},"bye"])") == R"([6,{},"bye"])");
  CHECK(salvaged(kMsgpack, "94 03 81a178d40501 a165 91d40501") == R"([3,{},"e"])");
  CHECK(salvaged(kMsgpack, "94 20 07 80 a1ff") == R"([0,32,7,{},"why"])");
  CHECK(salvaged(kMsgpack, "95 46 07 80 90 81c4016101") == R"([0,70,7,{},"why"])");
  CHECK(salvaged(kCbor, "87 08 1844 07 a0 6165 80 a1810102") == R"([0,8,7,{},"why"])");
}

TEST_CASE("nothing is left of a login with such a value, or of a message of the wrong form") {
  for (const char* message :
       {R"([1,"r",{"x":18446744073709551616}])", R"([16,7,{"x":18446744073709551616},5])",
        R"([8,48,7,{"x":18446744073709551616},"e"])", R"([16,7,{},"t","text"])", "[16,7,{"}) {
    CHECK(salvaged(kJson, message) == "nothing");
  }
}

TEST_CASE("options are bounded, and arguments are not") {
  const std::string large = R"({"a":")" + std::string(1 << 20, 'x') + R"("})";
  check_everywhere("[70,1," + large + "]", "YIELD.Options is larger than the limit of 1 MiB");
  const std::string message = "[70,1,{},[]," + large + "]";
  CHECK((relay(kJson, message, kJson) == message));
}

TEST_CASE("a held message outlives its bytes and its decoder") {
  std::optional<OwnedMessage> held;
  {
    std::string bytes = R"([48,1,{"a":1},"caf\u00e9",["\\",","],{"k":2}])";
    Decoder decoder;
    OwnedMessage first{*decoder.decode(kJson, bytes)};
    bytes.assign(bytes.size(), '?');
    REQUIRE(decoder.decode(kJson, R"([6,{},"\u0041BCDEFG"])"));
    held.emplace(std::move(first));
  }
  CHECK(name_of(type_of(held->get())) == "CALL");
  CHECK(std::string{encode(kJson, held->get())->bytes()} ==
        R"([48,1,{"a":1},"café",["\\",","],{"k":2}])");
}

TEST_CASE("options are read loosely") {
  const Value options = Value::parse(R"({"on":true,"one":1,"none":null})");
  CHECK(is_set(options, "on"));
  CHECK_FALSE(is_set(options, "one"));
  CHECK(find(options, "none") == nullptr);
  CHECK(find(Value::array(), "on") == nullptr);
  CHECK(as_uint(2.0) == 2U);
  CHECK(as_uint(kMaxId) == kMaxId);
  for (const Value& value : Value{-1, 0.5, kMaxId + 1, 1e300, "1", true}) {
    CHECK_FALSE(as_uint(value));
  }
}

TEST_CASE("whatever survives damage is a message that others can read") {
  std::mt19937 random{2};
  const std::string likely = R"([]{},:"\0-e. )" + from_hex("00 ef ff 9f 81 c2 7f");
  const std::string json = R"([16,1,{"a":[1]},"t\n",[-1.5,"é\\",100000000000000000000],{"k":{}}])";
  Decoder decoder;
  int survivors = 0;
  for (int round = 0; round < 30'000; ++round) {
    const Serializer from = kSerializers.at(random() % 3);
    std::string bytes = from == kJson ? json : relay(kJson, json, from);
    for (auto edits = 1 + random() % 2; edits > 0; --edits) {
      const char byte =
          random() % 2 == 0 ? likely[random() % likely.size()] : static_cast<char>(random());
      bytes.replace(random() % bytes.size(), random() % 2, random() % 2, byte);
    }
    const auto message = decoder.decode(from, bytes);
    if (!message) continue;
    ++survivors;
    if (from == kJson) REQUIRE((Value::accept(bytes) && bytes.find('\0') == std::string::npos));
    const Serializer to = kSerializers.at(random() % 3);
    if (const FrameRef frame = encode(to, *message)) {
      REQUIRE(relay(to, frame->bytes(), to) == std::string{frame->bytes()});
      // The reference reads no CBOR bignum.
      if (to != from && to != kCbor) REQUIRE(test::reference_value(to, frame->bytes()).is_array());
    }
  }
  CHECK(survivors > 1000);
}

}  // namespace
}  // namespace spillway::wamp
