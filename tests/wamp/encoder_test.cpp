#include <bit>
#include <cmath>
#include <random>

#include "wamp/codec/event_encoder.hpp"
#include "wamp/support.hpp"

namespace spillway::wamp {
namespace {

using test::becomes;
using test::is_unrepresentable;
using test::kCbor;
using test::kJson;
using test::kMsgpack;
using test::literal_bytes;

TEST_CASE("a payload reaches the same serializer byte for byte") {
  for (const auto& [serializer, value] :
       {std::pair{kJson, R"( 1.50, "\u0041", 1E2, {"a":1,"a":2} )"},
        {kJson, "123456789012345678901234567890"},
        {kMsgpack, "93 cd0001 d6ff00000000 810102"},
        {kCbor, "9f 190001 c100 f7 f0 a10102 7f6161ff ff"}}) {
    CHECK(becomes(serializer, value, serializer, value));
  }
}

TEST_CASE("transcoding keeps bytes, 64-bit integers, floats and the order of keys") {
  const std::vector<std::array<std::string_view, 3>> spellings{
      {R"("\u0000AQL/")", "c403 0102ff", "43 0102ff"},
      {R"("\u0000AQ==")", "c401 01", "41 01"},
      {R"("\u0000")", "c400", "40"},
      {"18446744073709551615", "cf ffffffffffffffff", "1b ffffffffffffffff"},
      {"-9223372036854775808", "d3 8000000000000000", "3b 7fffffffffffffff"},
      {"9007199254740993", "cf 0020000000000001", "1b 0020000000000001"},
      {"2.0", "cb 4000000000000000", "fb 4000000000000000"},
      {"-0.0", "cb 8000000000000000", "fb 8000000000000000"},
      {R"({"z":null,"a":[true]})", "82 a17a c0 a161 91c3", "a2 617a f6 6161 81f5"},
      {R"("\"\\\n\u001f😀")", "a8 225c0a1f f09f9880", "68 225c0a1f f09f9880"},
      {R"({"\u0000AQ==":1})", "81 a5 0041513d3d 01", "a1 65 0041513d3d 01"},
  };
  for (const auto& spelling : spellings) {
    for (const Serializer from : kSerializers) {
      for (const Serializer to : kSerializers) {
        INFO(std::string{spelling[index_of(from)]}, " to ", std::string{name_of(to)});
        CHECK(becomes(from, spelling[index_of(from)], to, spelling[index_of(to)]));
      }
    }
  }
}

TEST_CASE("what JavaScript's libraries write is understood") {
  CHECK(becomes(kJson, "100000000000000000000", kMsgpack, "cb 4415af1d78b58c40"));
  CHECK(becomes(kJson, "-18446744073709552000", kCbor, "fb c3f0000000000000"));
  CHECK(becomes(kMsgpack, "d40000", kJson, "null"));
  CHECK(becomes(kMsgpack, "de0001 a161 ca3fc00000", kJson, R"({"a":1.5})"));
  CHECK(becomes(kCbor, "f7", kJson, "null"));
  CHECK(becomes(kCbor, "d840 420102", kMsgpack, "c402 0102"));
  CHECK(becomes(kCbor, "d90103 a1616101", kJson, R"({"a":1})"));
  CHECK(becomes(kCbor, "c24105", kJson, "5"));
  CHECK(becomes(kCbor, "83 f93e00 f9c400 f90001", kJson, "[1.5,-4.0,5.960464477539063e-08]"));
  CHECK(becomes(kCbor, "bf 7f61616162ff 9f 5f41014102ff ff ff", kMsgpack, "81 a26162 91 c4020102"));
}

TEST_CASE("an integer past 64 bits keeps every digit, or is not sent") {
  for (const auto& [digits, bignum] : {std::pair{"18446744073709551616", "c249 010000000000000000"},
                                       {"-18446744073709551617", "c349 010000000000000000"}}) {
    CHECK(becomes(kJson, digits, kCbor, bignum));
    CHECK(becomes(kCbor, bignum, kJson, digits));
    CHECK(is_unrepresentable(kJson, digits, kMsgpack));
  }
  CHECK(becomes(kCbor, "3b ffffffffffffffff", kJson, "-18446744073709551616"));
}

TEST_CASE("what the target cannot hold gives no frame") {
  for (const char* value : {"cb7ff8000000000000", "ca7f800000", "819002", "d40100", "a100"}) {
    CHECK(is_unrepresentable(kMsgpack, value, kJson));
  }
  for (const char* value : {"f97e00", "f9fc00", "a1410102", "c600", "f0"}) {
    CHECK(is_unrepresentable(kCbor, value, kJson));
  }
  CHECK(is_unrepresentable(kMsgpack, "d40100", kCbor));
  CHECK(becomes(kCbor, "f97c00", kMsgpack, "cb7ff0000000000000"));
}

TEST_CASE("a NUL that no base64 follows is text") {
  CHECK(becomes(kJson, R"("\u0000A")", kMsgpack, "a2 0041"));
  CHECK(becomes(kJson, R"("\u0000A=AA")", kMsgpack, "a5 00413d4141"));
  CHECK(becomes(kJson, R"("\u0000A===")", kMsgpack, "a5 00413d3d3d"));
  CHECK(becomes(kJson, R"("\u0000    ")", kMsgpack, "a5 0020202020"));
}

TEST_CASE("no serializer takes bad text or the wrong kind of value from the host") {
  Value deep = Value::array();
  for (int i = 0; i < 2000; ++i) deep = Value::array({std::move(deep)});
  for (const Serializer serializer : kSerializers) {
    CHECK_FALSE(encode(serializer, Goodbye{{}, "\xff"}));
    CHECK_FALSE(encode(serializer, Goodbye{{{"\xff", 1}}, "bye"}));
    CHECK_FALSE(encode(serializer, Goodbye{1, "bye"}));
    CHECK_FALSE(OwnedPayload::from(Value::array({"\xff"}), {}, serializer));
    CHECK_FALSE(OwnedPayload::from("not a list", {}, serializer));
    CHECK_FALSE(OwnedPayload::from({}, Value::array({1}), serializer));
    CHECK_FALSE(OwnedPayload::from(deep, {}, serializer));
  }
  const std::string list_as_key = literal_bytes(kMsgpack, "91 819002");
  CHECK_FALSE(to_arguments({kMsgpack, list_as_key, {}}));
}

TEST_CASE("a frame carries its label") {
  const FrameRef frame = encode(kJson, Event{SubscriptionId{1}, PublicationId{2}},
                                {.kind = FrameKind::event, .pattern = "a.", .topic = "a.b"});
  CHECK(frame->bytes() == "[36,1,2,{}]");
  CHECK((frame->is_event() && frame->label().pattern == "a." && frame->label().topic == "a.b"));
}

TEST_CASE("containers and strings keep their size at every width of header") {
  for (const std::size_t size : {15U, 16U, 23U, 24U, 31U, 32U, 255U, 256U, 65535U, 65536U}) {
    Value dictionary;
    for (std::size_t i = 0; i < std::min<std::size_t>(size, 5000); ++i)
      dictionary[std::to_string(i)] = i;
    const Value args{Value(size, 1), std::string(size, 'x'), dictionary};
    for (const Serializer serializer : kSerializers) {
      const auto payload = OwnedPayload::from(args, {}, serializer).value();
      CHECK((test::reference_value(serializer, payload.view().args) == args));
    }
  }
}

Value any_value(std::mt19937_64& random, int depth) {
  const auto any_text = [&] {
    constexpr std::array kPieces{"a", "\"", "\\", "]", ",", "\t", "\x01", "é", "😀"};
    std::string text;
    for (auto n = random() % 6; n > 0; --n) text += kPieces.at(random() % kPieces.size());
    return text;
  };
  const auto kind = random() % (depth == 0 ? 7 : 10);
  const std::uint64_t bits = random();
  if (kind == 0) return nullptr;
  if (kind == 1) return bits % 2 == 0;
  if (kind == 2) return bits >> random() % 64;
  if (kind == 3) return -1 - static_cast<std::int64_t>(bits >> (1 + random() % 63));
  if (kind == 4)
    return std::isfinite(std::bit_cast<double>(bits)) ? std::bit_cast<double>(bits) : 0;
  if (kind == 5) return any_text();
  if (kind == 6) return Value::binary(std::vector(bits % 5, static_cast<std::uint8_t>(bits)));
  Value container = kind == 7 ? Value::object() : Value::array();
  for (auto n = bits % 5; n > 0; --n) {
    Value& slot = kind == 7 ? container[any_text()] : container.emplace_back();
    slot = any_value(random, depth - 1);
  }
  return container;
}

TEST_CASE("any value comes through any chain of serializers unchanged") {
  std::mt19937_64 random{3};
  Decoder decoder;
  for (int round = 0; round < 1000; ++round) {
    const Value args = Value::array({any_value(random, 4)});
    const Value kwargs{{"k", any_value(random, 3)}};
    const Value message{36, 1, 2, kwargs, args, kwargs};
    Serializer from = kSerializers.at(1 + random() % 2);
    std::string bytes = test::reference_bytes(from, message);
    for (int hop = 0; hop < 3; ++hop) {
      const Serializer to = kSerializers.at(random() % 3);
      bytes = test::relay(std::exchange(from, to), bytes, to);
      if (to != kJson) REQUIRE(test::reference_value(to, bytes).dump() == message.dump());
    }
    const auto event = std::get<Event>(*decoder.decode(from, bytes));
    const auto arguments = to_arguments(event.payload).value();
    REQUIRE(Value{36, 1, 2, event.details, arguments.args, arguments.kwargs}.dump() ==
            message.dump());
  }
}

TEST_CASE("JSON text is escaped wherever a character needs it") {
  for (const std::string odd : {"\"", "\\", "\n", "\x1f", " ", "\u00e9"}) {
    for (std::size_t at = 0; at < 40; ++at) {
      const Value text = std::string(40, 'x').replace(at, 1, odd);
      CHECK(to_bytes(Serializer::json, text) == text.dump());
    }
  }
}

TEST_CASE("an integer of any length is written to JSON as std::to_string writes it") {
  std::vector<std::uint64_t> values{UINT64_MAX};
  std::mt19937_64 random(1);
  for (std::uint64_t power = 1, zeros = 0; zeros < 20; ++zeros, power *= 10) {
    values.insert(values.end(), {power - 1, power, power + 1});
  }
  for (std::uint64_t four = 0; four < 10'000; ++four) {
    values.insert(values.end(), {four * 10'001, random() >> four % 64});
  }
  Value list = Value::array({INT64_MIN});
  for (const std::uint64_t value : values) {
    list.push_back(value);
    list.push_back(-static_cast<std::int64_t>(value / 2));
  }
  CHECK(OwnedPayload::from(list, {}, kJson).value().view().args == list.dump());
}

TEST_CASE("an event from its label is the event from its message, with the topic in its details") {
  const OwnedPayload payload = OwnedPayload::from({1, "two"}, {{"k", 3}}).value();
  for (const Serializer serializer : kSerializers) {
    for (const Value& details : {Value(), Value{{"publisher", 7}}}) {
      for (const std::string_view topic : {"", "a.\"b\""}) {
        for (const Payload& arguments : {Payload{}, payload.view()}) {
          const FrameLabel label{FrameKind::event, SubscriptionId{5}, PublicationId{kMaxId}, "a.",
                                 topic};
          Event event{label.subscription, label.publication, details, arguments};
          if (!topic.empty()) event.details["topic"] = topic;
          const FrameRef frame = encode_event(serializer, label, details, arguments);
          CHECK(frame->bytes() == encode(serializer, event)->bytes());
          CHECK(frame->label().topic == topic);
        }
      }
    }
  }
}

// Encodes for an exact subscription if asked, and then for patterns with ids of every width.
std::vector<FrameRef> encode_for_many(Serializer serializer, const Value& details,
                                      const Payload& payload, bool has_exact) {
  EventEncoder encoder(details, payload);
  std::vector<FrameRef> frames;
  for (const std::uint64_t id : std::array<std::uint64_t, 5>{300, 1, kMaxId, 70'000, 24}) {
    const FrameLabel label{FrameKind::event, SubscriptionId{id}, PublicationId{77}, "a.",
                           has_exact && frames.empty() ? "" : "a.b"};
    const FrameRef frame = frames.emplace_back(encoder.encode(serializer, label));
    const FrameRef whole = encode_event(serializer, label, details, payload);
    const auto [head, tail] = frame->parts();
    CHECK((std::string(head).append(tail) == whole->bytes()));
    CHECK((frame->bytes() == whole->bytes()));
    CHECK((frame->flattened()->bytes() == whole->bytes()));
    CHECK(frame->size() == whole->size());
    CHECK(frame->label().pattern == "a.");
    CHECK(frame->flattened()->label().topic == label.topic);
  }
  return frames;
}

TEST_CASE("the events of one publication share what is large, and each is the whole event") {
  const std::string large(5000, 'x');
  const auto wholes = [](const std::vector<FrameRef>& frames) {
    return std::ranges::count_if(frames, [](const FrameRef& frame) { return !frame->has_base(); });
  };
  for (const Serializer from : kSerializers) {
    const OwnedPayload small = OwnedPayload::from({1}, {}, from).value();
    const OwnedPayload args = OwnedPayload::from({large}, {}, from).value();
    const OwnedPayload kwargs = OwnedPayload::from({}, {{"k", large}}, from).value();
    for (const Serializer to : kSerializers) {
      for (const bool has_exact : {false, true}) {
        CHECK(wholes(encode_for_many(to, {}, small.view(), has_exact)) == 5);
        CHECK(wholes(encode_for_many(to, {}, args.view(), has_exact)) == 1);
        CHECK(wholes(encode_for_many(to, {{"publisher", 7}}, kwargs.view(), has_exact)) == 1);
        CHECK(wholes(encode_for_many(to, {{"transaction_hash", large}}, {}, has_exact)) ==
              (has_exact ? 2 : 1));
      }
    }
  }
}

TEST_CASE("a payload that one serializer cannot hold is shared in another") {
  const Value details;
  const OwnedPayload owned =
      OwnedPayload::from({std::string(5000, 'x'), std::nan("")}, {}, Serializer::msgpack).value();
  const Payload payload = owned.view();
  EventEncoder encoder(details, payload);
  for (const std::uint64_t id : {1U, 2U}) {
    const FrameLabel label{FrameKind::event, SubscriptionId{id}, PublicationId{7}, "a.", "a.b"};
    CHECK_FALSE(encoder.encode(kJson, label));
    CHECK(encoder.encode(kCbor, label)->has_base() == (id == 2));
  }
}

}  // namespace
}  // namespace spillway::wamp
