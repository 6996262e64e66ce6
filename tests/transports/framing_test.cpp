#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "transports/io/frame_reader.hpp"
#include "wire_bytes.hpp"

namespace spillway::transports {
namespace {

using namespace test;
using Kind = ParsedFrame::Kind;
using Lines = std::vector<std::string>;

constexpr std::size_t kLimit = 100'000;

// One line for each thing that the reader finds in the pieces.
Lines read_pieces(Framing framing, Lines pieces, std::size_t limit = kLimit) {
  FrameReader reader(framing, limit);
  Lines seen;
  for (std::string& piece : pieces) {
    std::span<char> input(piece);
    for (ParsedFrame frame; (frame = reader.next(input)).kind != Kind::incomplete;) {
      const std::string payload(frame.payload);
      const std::string code = std::to_string(static_cast<int>(frame.code));
      if (frame.kind == Kind::message) seen.push_back("message " + payload);
      if (frame.kind == Kind::ping) seen.push_back("ping " + payload);
      if (frame.kind == Kind::pong) seen.push_back("pong " + payload);
      if (frame.kind == Kind::close) seen.push_back(("close " + code).append(" ").append(payload));
      if (frame.kind == Kind::fault) seen.push_back(("fault " + code).append(" ").append(payload));
      if (frame.kind == Kind::close || frame.kind == Kind::fault) return seen;
    }
    // The reader's owner reuses its buffer.
    std::ranges::fill(piece, '#');
  }
  return seen;
}

// Checks that the result is the same for the whole stream, every two-way split, and single bytes.
Lines read_every_way(Framing framing, const std::string& stream, std::size_t limit = kLimit) {
  Lines whole = read_pieces(framing, {stream}, limit);
  Lines single_bytes;
  for (std::size_t at = 0; at < stream.size(); ++at) {
    CAPTURE(at);
    REQUIRE(read_pieces(framing, {stream.substr(0, at), stream.substr(at)}, limit) == whole);
    single_bytes.push_back(stream.substr(at, 1));
  }
  REQUIRE(read_pieces(framing, single_bytes, limit) == whole);
  return whole;
}

struct Fault {
  std::string stream;
  int code;
  std::string cause;
};

void check_faults(Framing framing, const std::vector<Fault>& faults, std::size_t limit = kLimit) {
  for (const Fault& fault : faults) {
    CAPTURE(fault.cause);
    const Lines seen = read_every_way(framing, fault.stream, limit);
    REQUIRE(seen.size() == 1);
    CHECK(seen[0].starts_with("fault " + std::to_string(fault.code)));
    CHECK(contains(seen[0], fault.cause));
  }
}

TEST_CASE("the masked frame of RFC 6455's examples reads as Hello") {
  const std::string frame =
      octets({0x81, 0x85, 0x37, 0xfa, 0x21, 0x3d, 0x7f, 0x9f, 0x4d, 0x51, 0x58});
  CHECK(read_every_way(Framing::websocket_text, frame) == Lines{"message Hello"});
}

TEST_CASE("a WebSocket stream reads the same wherever it is split") {
  const std::string stream =
      client_frame(kText, "") + client_frame(kText, letters(125)) +
      client_frame(kText, letters(126)) + client_frame(kText - kFinal, "one \xe2") +
      client_frame(kPing, letters(125)) + client_frame(0, "") + client_frame(0, "\x82") +
      client_frame(kPong, "") + client_frame(kFinal, "\xac two") +
      client_frame(kText - kFinal, "") + client_frame(kFinal, "again") +
      client_frame(kText, "last") + client_frame(kClose, big_endian(1001, 2) + "bye");
  CHECK(read_every_way(Framing::websocket_text, stream) ==
        Lines{"message ", "message " + letters(125), "message " + letters(126),
              "ping " + letters(125), "pong ", "message one \xe2\x82\xac two", "message again",
              "message last", "close 1001 bye"});
}

TEST_CASE("a frame with a 64-bit length may be split anywhere in its header") {
  const std::string frame = client_frame(kBinary, letters(65536));
  for (std::size_t at = 0; at < 20; ++at) {
    CHECK(read_pieces(Framing::websocket_binary, {frame.substr(0, at), frame.substr(at)}) ==
          Lines{"message " + letters(65536)});
  }
}

TEST_CASE("messages of any size survive random cuts under both codecs") {
  std::mt19937 random(1);
  for (const Framing framing : {Framing::websocket_binary, Framing::raw_socket}) {
    std::string stream;
    Lines expected;
    for (std::size_t i = 0; i < 300; ++i) {
      const std::string message = letters(i % 50 == 0 ? 65535 + i / 50 : random() % 300, i);
      stream +=
          framing == Framing::raw_socket ? raw_frame(message) : client_frame(kBinary, message);
      expected.push_back("message " + message);
    }
    Lines pieces;
    for (std::size_t at = 0; at < stream.size(); at += pieces.back().size()) {
      pieces.push_back(stream.substr(at, 1 + random() % 700));
    }
    CHECK(read_pieces(framing, pieces) == expected);
  }
}

TEST_CASE("a whole frame is decoded where it lies, even behind a split one") {
  FrameReader reader(Framing::websocket_text, kLimit);
  std::string stream = client_frame(kText, "split") + client_frame(kText, "whole");
  std::span<char> input = std::span(stream).first(3);
  REQUIRE(reader.next(input).kind == Kind::incomplete);
  input = std::span(stream).subspan(3);
  CHECK(reader.next(input).payload == "split");
  CHECK(reader.next(input).payload.data() == &stream[stream.size() - 5]);
}

TEST_CASE("each WebSocket fault has its close code") {
  const std::string begun = client_frame(kText - kFinal, "a");
  check_faults(Framing::websocket_text,
               {
                   {server_frame(kText, "x"), 1002, "not masked"},
                   {client_frame(kText | 0x40, "x"), 1002, "reserved bit"},
                   {client_frame(kText | 0x20, "x"), 1002, "reserved bit"},
                   {client_frame(kPing | 0x10, "x"), 1002, "reserved bit"},
                   {client_frame(0x83, "x"), 1002, "reserved opcode"},
                   {client_frame(0x8b, "x"), 1002, "reserved opcode"},
                   {client_frame(kFinal, "x"), 1002, "no message to continue"},
                   {begun + client_frame(kText, "x"), 1002, "inside a fragmented"},
                   {client_frame(kPing - kFinal, "x"), 1002, "control frame is fragmented"},
                   {client_frame(kPing, letters(126)), 1002, "longer than 125"},
                   {octets({kText, 0xfe}) + big_endian(125, 2), 1002, "shortest form"},
                   {octets({kText, 0xff}) + big_endian(65535, 8), 1002, "shortest form"},
                   {websocket_header(kText, 1ULL << 63, 0x80), 1002, "highest bit"},
                   {client_frame(kClose, "x"), 1002, "half a close code"},
                   {client_frame(kBinary, "x"), 1003, "needs text"},
                   {client_frame(kText, "\xc0\xaf"), 1007, "not UTF-8"},
                   {client_frame(kText, letters(70) + "\xed\xa0\x80"), 1007, "not UTF-8"},
                   {begun + client_frame(kFinal, "\xe2\x82"), 1007, "not UTF-8"},
                   {client_frame(kClose, big_endian(1000, 2) + "\xff"), 1007, "close reason"},
               });
  check_faults(Framing::websocket_binary, {{client_frame(kText, "x"), 1003, "needs binary"}});
}

TEST_CASE("a binary message need not be UTF-8") {
  CHECK(read_every_way(Framing::websocket_binary, client_frame(kBinary, "\xff")) ==
        Lines{"message \xff"});
}

TEST_CASE("a close frame may carry only a code that is meant for the wire") {
  const auto close_with = [](unsigned code) {
    return read_pieces(Framing::websocket_text, {client_frame(kClose, big_endian(code, 2))}).at(0);
  };
  for (const unsigned code : {1000U, 1003U, 1007U, 1014U, 3000U, 4999U}) {
    CHECK(close_with(code) == "close " + std::to_string(code) + " ");
  }
  for (const unsigned code : {0U, 999U, 1004U, 1005U, 1006U, 1015U, 2999U, 5000U}) {
    CHECK(close_with(code).starts_with("fault 1002"));
  }
  CHECK(read_every_way(Framing::websocket_text, client_frame(kClose, "")) == Lines{"close 1005 "});
}

TEST_CASE("the size limit is enforced from a header alone, and counts fragments together") {
  const std::string begun = client_frame(kText - kFinal, letters(6));
  check_faults(Framing::websocket_text,
               {{websocket_header(kText, 11, 0x80), 1009, "larger than the limit"},
                {websocket_header(kText, 1ULL << 62, 0x80), 1009, "larger than the limit"},
                {begun + websocket_header(kFinal, 5, 0x80), 1009, "larger than the limit"}},
               10);
  check_faults(Framing::raw_socket, {{octets({0, 0, 0, 11}), 1009, "larger than the limit"}}, 10);

  const std::string at_limit = begun + client_frame(kPing, letters(20)) +
                               client_frame(kFinal, "1234") + client_frame(kText, letters(10));
  CHECK(read_every_way(Framing::websocket_text, at_limit, 10) ==
        Lines{"ping " + letters(20), "message abcdef1234", "message " + letters(10)});
  CHECK(read_every_way(Framing::raw_socket, raw_frame(letters(10)), 10) ==
        Lines{"message " + letters(10)});
}

TEST_CASE("the router's WebSocket headers use the shortest length") {
  for (const std::size_t size : {0U, 125U, 126U, 65535U, 65536U, 1U << 24}) {
    CHECK(WebSocketCodec::header(WebSocketCodec::Opcode::binary, size).view() ==
          websocket_header(kBinary, size, 0));
  }
}

TEST_CASE("a close reason is cut to fit a control frame") {
  CHECK(WebSocketCodec::close_payload(CloseCode::too_large, letters(200)) ==
        big_endian(1009, 2) + letters(123));
  CHECK(WebSocketCodec::close_payload(CloseCode::none, "ignored").empty());
}

TEST_CASE("a raw-socket stream reads the same wherever it is split") {
  const std::string stream = raw_frame("") + raw_frame(letters(300)) + raw_frame("are you", 1) +
                             raw_frame("here", 2) + raw_frame("last");
  CHECK(read_every_way(Framing::raw_socket, stream) ==
        Lines{"message ", "message " + letters(300), "ping are you", "pong here", "message last"});
}

TEST_CASE("a raw-socket frame with reserved bits or types is a fault") {
  check_faults(Framing::raw_socket, {{raw_frame("x", 0x10), 1002, "reserved bit"},
                                     {raw_frame("x", 0x80), 1002, "reserved bit"},
                                     {raw_frame("x", 3), 1002, "reserved type"},
                                     {raw_frame("x", 7), 1002, "reserved type"}});
}

TEST_CASE("the 25th length bit stands for exactly 16 MiB") {
  constexpr std::size_t kSize = std::size_t{1} << 24;
  CHECK(RawSocketCodec::header(RawSocketCodec::Type::message, kSize).view() ==
        octets({8, 0, 0, 0}));
  CHECK(RawSocketCodec::header(RawSocketCodec::Type::pong, kSize - 1).view() ==
        octets({2, 0xff, 0xff, 0xff}));

  std::string frame = octets({8, 0, 0, 0}) + std::string(kSize, 'x');
  const ParsedFrame incoming = RawSocketCodec(kSize).parse(frame);
  CHECK(incoming.kind == Kind::message);
  CHECK(incoming.payload.size() == kSize);
  check_faults(Framing::raw_socket, {{octets({8, 0, 0, 1}), 1009, "larger"}}, 2 * kSize);
}

TEST_CASE(
    "text of any length is unmasked, and a byte that is not UTF-8 is found wherever it stands") {
  for (std::size_t size = 1; size < 70; ++size) {
    const std::string text = letters(size);
    CHECK(read_pieces(Framing::websocket_text,
                      {client_frame(kText, text) + client_frame(kText, text + "é")}) ==
          Lines{"message " + text, "message " + text + "é"});
    for (std::size_t at = 0; at < size; ++at) {
      const std::string frame = client_frame(kText, letters(size).replace(at, 1, "\xff"));
      CHECK(read_pieces(Framing::websocket_text, {frame}) ==
            Lines{"fault 1007 a text message is not UTF-8"});
    }
  }
}

}  // namespace
}  // namespace spillway::transports
