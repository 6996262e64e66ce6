// Values that stock encoders write, on their way to a serializer that has no such type.
#include <cmath>

#include "base/text.hpp"
#include "wamp/codec/payload_rewrite.hpp"
#include "wamp/codec/value_count.hpp"
#include "wamp/support.hpp"

namespace spillway::wamp {
namespace {

using test::becomes;
using test::from_hex;
using test::is_unrepresentable;
using test::kCbor;
using test::kJson;
using test::kMsgpack;
using test::relay;
using test::yield_of;

using Forms = std::initializer_list<std::pair<std::string, std::string>>;

void check_json_forms(Serializer from, Forms forms) {
  for (const auto& [sent, json] : forms) {
    CHECK(relay(from, yield_of(from, sent), kJson) == yield_of(kJson, json));
  }
}

std::string hex_of(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    hex += {"0123456789abcdef"[code / 16], "0123456789abcdef"[code % 16]};
  }
  return hex;
}

std::string cbor_date(const std::string& text) {
  return "c0" + hex_of(test::reference_bytes(kCbor, text));
}

TEST_CASE("half a surrogate pair becomes the replacement character") {
  check_json_forms(kJson, {{R"("hi \ud83d")", R"("hi \ufffd")"},
                           {R"("\uDE00\ud83d\u0041")", R"("\ufffd\ufffd\u0041")"},
                           {R"("\ud83d\u0041")", R"("\ufffd\u0041")"},
                           {R"("\ud83d\ud83d")", R"("\ufffd\ufffd")"},
                           {R"("\ud83d\ud83d\ude00")", R"("\ufffd\ud83d\ude00")"},
                           {R"({"\ud83d":"\\ud83d"})", R"({"\ufffd":"\\ud83d"})"}});
  CHECK(becomes(kJson, R"("\ud83d")", kMsgpack, "a3 efbfbd"));
  CHECK(becomes(kMsgpack, "81 a3eda0bd a4 61edb880", kMsgpack, "81 a3efbfbd a4 61efbfbd"));
  CHECK(becomes(kCbor, "82 63eda0bd 63ed9fbf", kCbor, "82 63efbfbd 63ed9fbf"));
}

TEST_CASE("a MessagePack string that is not UTF-8 is bytes, under any header") {
  for (const std::string header : {"a2", "d902", "da0002", "db00000002"}) {
    CHECK(becomes(kMsgpack, "93 ccd9" + header + "ff00 a161", kMsgpack, "93 ccd9 c402ff00 a161"));
  }
  const std::string content = hex_of(std::string(0xd9a0, '\xff'));
  CHECK(becomes(kMsgpack, "dad9a0" + content, kMsgpack, "c5d9a0" + content));
  check_json_forms(kMsgpack, {{"a2ff00", R"("\u0000/wA=")"}});
}

TEST_CASE("NaN in JSON reaches the serializers that have it, and no JSON reader") {
  const std::string value = R"([NaN,null,"NaN",-Infinity,{"null":Infinity},1.5])";
  CHECK(becomes(kJson, value, kMsgpack,
                "96 cb7ff8000000000000 c0 a34e614e cbfff0000000000000"
                "81 a46e756c6c cb7ff0000000000000 cb3ff8000000000000"));
  CHECK(is_unrepresentable(kJson, value, kJson));
  CHECK(relay(kJson, R"([70,1,{},[],{"a":NaN}])", kJson) == "unrepresentable");
  CHECK(relay(kJson, R"([70,1,{},["\ud83d",NaN]])", kCbor) ==
        from_hex("84184601a0 82 63efbfbd fb7ff8000000000000"));

  Decoder decoder;
  const auto call =
      std::get<Call>(*decoder.decode(kJson, R"([48,1,{"timeout":Infinity},"p",[1.50]])"));
  CHECK(call.options["timeout"] == HUGE_VAL);
  CHECK(call.payload.args == "[1.50]");
}

TEST_CASE("an integer past the range of a float keeps every digit") {
  for (const std::string sign : {"", "-"}) {
    const std::string longest = sign + std::string(kMaxIntegerDigits, '9');
    const std::string message = yield_of(kJson, longest);
    CHECK(relay(kCbor, relay(kJson, message, kCbor), kJson) == message);
    CHECK(becomes(kJson, longest + "9", kJson, longest + "9"));
    CHECK(is_unrepresentable(kJson, longest + "9", kCbor));
  }
}

TEST_CASE("decimals, fractions, UUIDs and addresses are the text that Python makes of them") {
  check_json_forms(kCbor, {{"c482 21 1896", R"("1.50")"},
                           {"c482 21 3895", R"("-1.50")"},
                           {"c482 00 00", R"("0")"},
                           {"c482 25 01", R"("0.000001")"},
                           {"c482 26 01", R"("1E-7")"},
                           {"c482 03 0c", R"("1.2E+4")"},
                           {"c482 3a7fffffff 01", R"("1E-2147483648")"},
                           {"c482 20 c249010000000000000000", R"("1844674407370955161.6")"},
                           {"d81e82 20 03", R"("-1/3")"},
                           {"d81e82 05 01", R"("5")"},
                           {"d825 50 000102030405060708090a0b0c0d0eff",
                            R"("00010203-0405-0607-0809-0a0b0c0d0eff")"},
                           {"d90104 44 01020304", R"("1.2.3.4")"},
                           {"d90105 a1 440a000000 08", R"("10.0.0.0/8")"},
                           {"d834 82 44c0000201 1818", R"("192.0.2.1/24")"},
                           {"d836 82 1840 42fe80", R"("fe80::/64")"}});
  CHECK(becomes(kCbor, "c482 21 1896", kMsgpack, "a4 312e3530"));
}

TEST_CASE("sets and typed arrays are lists") {
  check_json_forms(kCbor, {{"d90102 82 0102", "[1,2]"},
                           {"d848 42 ff01", "[-1,1]"},
                           {"d841 44 00010002", "[1,2]"},
                           {"d845 44 01000200", "[1,2]"},
                           {"d84f 48 ffffffffffffffff", "[-1]"},
                           {"d855 44 0000c03f", "[1.5]"},
                           {"d852 48 3ff8000000000000", "[1.5]"},
                           {"d856 40", "[]"}});
  const std::string bytes = yield_of(kCbor, "d845 42 0100");
  CHECK(relay(kCbor, bytes, kJson, 2) == "YIELD.Arguments passes the nesting limit of 2");
}

TEST_CASE("a time is a timestamp where there is such a type, and ISO 8601 in JSON") {
  for (const auto& [msgpack, text] :
       Forms{{"d6ff 5e0d5da5", "2020-01-02T03:04:05.000Z"},
             {"d7ff a1a5d600 5e0d5da5", "2020-01-02T03:04:05.678Z"},
             {"d7ff 00000005 00000000", "2106-02-07T06:28:16.000000001Z"},
             {"c70cff 000003e8 ffffffffffffffff", "1969-12-31T23:59:59.000001Z"}}) {
    CHECK(becomes(kMsgpack, msgpack, kJson, '"' + text + '"'));
    CHECK(becomes(kMsgpack, msgpack, kCbor, cbor_date(text)));
    CHECK(becomes(kCbor, cbor_date(text), kMsgpack, msgpack));
  }
  CHECK(becomes(kCbor, cbor_date("2020-01-02T04:34:05+01:30"), kMsgpack, "d6ff 5e0d5da5"));
  CHECK(becomes(kCbor, cbor_date("2020-02-30T00:00:00Z"), kMsgpack,
                "b4" + hex_of("2020-02-30T00:00:00Z")));
  check_json_forms(kCbor,
                   {{cbor_date("2020-01-02T04:34:05+01:30"), R"("2020-01-02T04:34:05+01:30")"},
                    {"c1 fb41d78357696b645a", R"("2020-01-02T03:04:05.678Z")"},
                    {"c1 fbbf50624dd2f1a9fc", R"("1969-12-31T23:59:59.999Z")"},
                    {"c1 1b00000746a5288000", R"("+255479-11-28T14:13:20.000Z")"},
                    {"c1 f97e00", "null"},
                    {"d864 3929b3", R"("1940-10-09")"},
                    {"d903ec 6a" + hex_of("1940-10-09"), R"("1940-10-09")"}});
}

TEST_CASE("a tag that is unknown, or has the wrong content, stays in CBOR") {
  for (const char* value :
       {"d9a7f8 82 0102", "c4 01", "c482 01 6161", "c482 1b0000000100000000 01", "c0 01", "c1 6161",
        "c1 1b7fffffffffffffff", "c1 f97c00", "d825 4100", "d845 4100", "d90104 4100"}) {
    CAPTURE(value);
    CHECK(is_unrepresentable(kCbor, value, kJson));
    CHECK(becomes(kCbor, value, kCbor, value));
  }
  CHECK(is_unrepresentable(kMsgpack, "d7ff ffffffff00000000", kJson));
}

TEST_CASE("a key that is not a string is the text that JSON encoders make of it, except in CBOR") {
  check_json_forms(kMsgpack, {{"84 c001 c302 ff03 cb3ff000000000000004",
                               R"({"null":1,"true":2,"-1":3,"1.0":4})"},
                              {"81 c0 81c0c0", R"({"null":{"null":null}})"}});
  check_json_forms(kCbor, {{"a2 f97c0001 c48221189602", R"({"Infinity":1,"1.50":2})"}});
  CHECK(becomes(kCbor, "a2 0102 416103", kMsgpack, "82 a13102 c4016103"));
  CHECK(becomes(kMsgpack, "83 c001 0102 910103", kCbor, "a3 f601 0102 810103"));
}

TEST_CASE("the keys of kwargs become strings, and their values stay as they are") {
  CHECK(relay(kMsgpack, from_hex("95 46 01 80 9101 de0002 01d40100 a161810203"), kMsgpack) ==
        from_hex("95 46 01 80 9101 82 a131d40100 a161810203"));
  CHECK(relay(kCbor, from_hex("85 1846 01 a0 80 bf 01d901028101 ff"), kCbor) ==
        from_hex("85 1846 01 a0 80 a1 6131d901028101"));
}

TEST_CASE("PHP's plain object is a dictionary, and its back reference is nobody's value") {
  const std::string mark = "c0 a8" + hex_of("stdClass");
  check_json_forms(kMsgpack, {{"82" + mark + "a16101", R"({"a":1})"}, {"81" + mark, "{}"}});
  CHECK(relay(kMsgpack, from_hex("95 46 01 81" + mark + "90 81" + mark), kMsgpack) ==
        from_hex("93 46 01 80"));
  CHECK(is_unrepresentable(kMsgpack, "82 c004 0002", kJson));
  CHECK(is_unrepresentable(kMsgpack, "82 c004 0002", kCbor));
}

TEST_CASE("arguments inside another payload keep their bytes, under the rules of a message's") {
  const auto plain = payload_of(kJson, "[1.50]", "[]");
  CHECK((plain->view().args == "[1.50]" && plain->view().kwargs.empty()));
  CHECK(payload_of(kCbor, "", from_hex("d90103 a1 01c100"))->view().kwargs ==
        from_hex("a1 6131c100"));
  CHECK(payload_of(kJson, "5", "").error().message == "args must be a list");
  CHECK(payload_of(kMsgpack, "", from_hex("9101")).error().message ==
        "kwargs must be a dictionary");
}

TEST_CASE("values are counted past an extension and a key that is not a string") {
  const std::string args = from_hex("93 d40100 810102 dc0010") + std::string(16, '\1');
  CHECK(has_more_values_than({kMsgpack, args, {}}, 16));
}

}  // namespace
}  // namespace spillway::wamp
