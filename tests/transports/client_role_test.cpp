// The client's side of the handshakes and of WebSocket framing, without sockets.
#include <doctest/doctest.h>

#include <set>

#include "transports/handshake.hpp"
#include "transports/io/frame_reader.hpp"
#include "wire_bytes.hpp"

namespace spillway::transports {
namespace {

using namespace test;

// The key and its answer are those of RFC 6455, section 1.3.
constexpr const char* kSampleKey = "dGhlIHNhbXBsZSBub25jZQ==";
constexpr std::string_view kSampleReply =
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
    "Sec-WebSocket-Protocol: wamp.2.json\r\n\r\n";

std::string verdict_on(std::string_view reply) {
  const auto result = handle_websocket_reply(reply, Serializer::json, kSampleKey);
  if (!result) return "incomplete";
  return result->negotiated ? "accepted" : result->cause;
}

std::string sample_reply_with(std::string_view part, std::string_view replacement) {
  return std::string(kSampleReply).replace(kSampleReply.find(part), part.size(), replacement);
}

TEST_CASE("a client's upgrade request names the host and the path") {
  const std::string request =
      websocket_request({Scheme::ws, "::1", 8080, "/ws?a=1"}, Serializer::cbor, kSampleKey);
  CHECK(request.starts_with("GET /ws?a=1 HTTP/1.1\r\nHost: [::1]:8080\r\n"));
  CHECK(handle_websocket_handshake(request, 512)->negotiated->serializer == Serializer::cbor);
}

TEST_CASE("a client waits for the whole upgrade reply, and leaves the frames after it") {
  for (std::size_t size = 1; size < kSampleReply.size(); ++size) {
    REQUIRE(verdict_on(kSampleReply.substr(0, size)) == "incomplete");
  }
  const auto result = handle_websocket_reply(std::string(kSampleReply) + server_frame(kText, "hi"),
                                             Serializer::json, kSampleKey);
  REQUIRE(result->negotiated);
  CHECK(result->request_size == kSampleReply.size());
}

TEST_CASE("a client refuses a reply that is not the upgrade it asked for") {
  CHECK(contains(verdict_on(sample_reply_with("s3pP", "s3pQ")), "Sec-WebSocket-Accept"));
  CHECK(contains(verdict_on(sample_reply_with(": websocket", ": h2c")), "upgrade to WebSocket"));
  CHECK(contains(verdict_on(sample_reply_with(": Upgrade", ": close")), "upgrade to WebSocket"));
  CHECK(contains(verdict_on(sample_reply_with("1.1", "1.0")), "upgrade to WebSocket"));
  CHECK(contains(verdict_on(sample_reply_with("json", "cbor")), "did not agree to wamp.2.json"));
  CHECK(contains(verdict_on("SSH-2.0-OpenSSH_9.2\r\n\r\n"), "handshake failed"));
}

TEST_CASE("a client reports the status and the text of an HTTP refusal") {
  const std::string start = "HTTP/1.1 503 Service Unavailable\r\n";
  CHECK(verdict_on(start + "Content-Length: 4\r\n\r\nfu") == "incomplete");
  CHECK(verdict_on(start + "Content-Length: 4\r\n\r\nfull") ==
        "the router answered HTTP 503 \"full\"");
  CHECK(verdict_on(start + "\r\nfull") == "the router answered HTTP 503 \"full\"");
  CHECK(contains(verdict_on(start + "Content-Length: 99999\r\n\r\n" + letters(kMaxHandshakeSize)),
                 "HTTP 503"));
}

TEST_CASE("a client reads unmasked messages of either kind, and refuses a masked one") {
  FrameReader reader(Framing::websocket_text, 100'000, Role::client);
  const std::string large = letters(70'000);
  std::string stream = server_frame(kText, large) + server_frame(kBinary, "\xff") +
                       server_frame(kText - kFinal, "a") + server_frame(kFinal, "b") +
                       client_frame(kText, "c");
  std::span<char> input(stream);
  CHECK((reader.next(input).payload == large));
  CHECK(std::string(reader.next(input).payload) == "\xff");
  CHECK(reader.next(input).kind == ParsedFrame::Kind::fragment);
  CHECK(std::string(reader.next(input).payload) == "ab");
  const ParsedFrame masked = reader.next(input);
  CHECK(masked.kind == ParsedFrame::Kind::fault);
  CHECK(std::string(masked.payload) == "a frame is masked");
}

TEST_CASE("a client masks every frame with a key of its own") {
  constexpr std::size_t kFrames = 1500;  // more than one draw of keys
  std::set<std::string> keys;
  for (std::size_t size = 0; size < kFrames; ++size) {
    const std::string payload = letters(size);
    const std::string header = websocket_header(kText, size, 0x80);
    std::string frame;
    WebSocketCodec::append_masked(frame, WebSocketCodec::header(WebSocketCodec::Opcode::text, size),
                                  payload);
    REQUIRE(frame.starts_with(header));
    const std::string key = frame.substr(header.size(), 4);
    std::string unmasked = frame.substr(header.size() + 4);
    for (std::size_t i = 0; i < unmasked.size(); ++i) {
      unmasked[i] = static_cast<char>(unmasked[i] ^ key[i % 4]);
    }
    REQUIRE(unmasked == payload);
    keys.insert(key);
  }
  CHECK(keys.size() > kFrames - 10);  // random keys may collide
}

}  // namespace
}  // namespace spillway::transports
