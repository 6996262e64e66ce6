#include "transports/handshake.hpp"

#include <doctest/doctest.h>

#include "transports/url.hpp"
#include "wire_bytes.hpp"

namespace spillway::transports {
namespace {

using namespace test;

constexpr std::size_t kMessageLimit = std::size_t{1} << 24;

HandshakeResult upgrade(const std::string& request) {
  return handle_websocket_handshake(request, kMessageLimit).value();
}

std::string request_with(const std::string& old_text, const std::string& new_text) {
  std::string request = upgrade_request();
  return request.replace(request.find(old_text), old_text.size(), new_text);
}

TEST_CASE("an upgrade is answered with the proof of RFC 6455's example") {
  const HandshakeResult answer = upgrade(upgrade_request() + "behind");
  CHECK(answer.reply.starts_with("HTTP/1.1 101 "));
  CHECK(contains(answer.reply, "\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  CHECK(answer.reply.ends_with("\r\n\r\n"));
  CHECK(answer.request_size == upgrade_request().size());
  CHECK(answer.negotiated.value().framing == Framing::websocket_text);
  CHECK(answer.negotiated.value().max_incoming == kMessageLimit);
}

TEST_CASE("part of a handshake gets no answer yet") {
  const std::string request = upgrade_request();
  for (std::size_t size = 0; size < request.size(); ++size) {
    CHECK_FALSE(handle_websocket_handshake(request.substr(0, size), kMessageLimit).has_value());
  }
  for (std::size_t size = 0; size < 4; ++size) {
    CHECK_FALSE(
        handle_raw_socket_handshake(raw_handshake().substr(0, size), kMessageLimit).has_value());
  }
}

TEST_CASE("the client's first known subprotocol is the one answer, however they are listed") {
  const std::string name = "Sec-WebSocket-Protocol: ";
  for (const std::string& headers :
       {name + "wamp.2.ubjson, wamp.2.cbor,wamp.2.json\r\n",
        name + "wamp.2.ubjson.batched\r\nX: y\r\n" + (name + "wamp.2.cbor\r\n") +
            "sec-websocket-protocol: wamp.2.msgpack\r\n"}) {
    const HandshakeResult answer = upgrade(upgrade_request(headers));
    CHECK(answer.negotiated.value().serializer == Serializer::cbor);
    CHECK(answer.negotiated.value().framing == Framing::websocket_binary);
    CHECK(contains(answer.reply, name + "wamp.2.cbor\r\n"));
    CHECK(answer.reply.find("wamp.2") == answer.reply.rfind("wamp.2"));
  }
}

TEST_CASE("an upgrade may be spelled as browsers spell it, and its extensions are declined") {
  CHECK(upgrade(request_with("Upgrade: websocket", "upgrade: WebSocket")).negotiated.has_value());
  const HandshakeResult answer = upgrade(request_with(
      "Connection: Upgrade",
      "Connection: keep-alive, Upgrade\r\nSec-WebSocket-Extensions: permessage-deflate"));
  CHECK(answer.negotiated.has_value());
  CHECK_FALSE(contains(answer.reply, "deflate"));
}

TEST_CASE("a refused upgrade has a status, and a body that names the cause") {
  const std::vector<std::array<std::string, 3>> cases{
      {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", "426", "no WebSocket upgrade"},
      {request_with("Version: 13", "Version: 8"), "426", "must be 13"},
      {request_with("GET", "POST"), "400", "HTTP/1.1 GET"},
      {request_with("HTTP/1.1", "HTTP/1.0"), "400", "HTTP/1.1 GET"},
      {request_with("Host: localhost\r\n", ""), "400", "with a Host"},
      {request_with("Host", "Content-Length: 1\r\nHost"), "400", "no body"},
      {request_with("ZQ==", "ZQ"), "400", "Sec-WebSocket-Key"},
      {request_with("dGhl", "!!!!"), "400", "Sec-WebSocket-Key"},
      {upgrade_request(""), "400", "wamp.2.json wamp.2.msgpack wamp.2.cbor"},
      {request_with("wamp.2.json", "mqtt"), "400", "must offer"},
      {"\x01\x02 nonsense", "400", "malformed"},
      {raw_handshake().substr(0, 1), "400", "raw-socket handshake"},
      {"\x16\x03\x01", "400", "TLS"},
      {request_with("localhost", letters(kMaxHandshakeSize)), "431", "16384 bytes"},
      {"GET /" + letters(kMaxHandshakeSize), "431", "16384 bytes"},
  };
  for (const auto& [request, status, cause] : cases) {
    const HandshakeResult answer = upgrade(request);
    INFO(answer.reply);
    CHECK_FALSE(answer.negotiated.has_value());
    CHECK(answer.reply.starts_with("HTTP/1.1 " + status));
    CHECK(contains(answer.cause, cause));
    CHECK(answer.reply.ends_with("\r\n\r\n" + answer.cause + "\n"));
    CHECK(contains(answer.reply, "Sec-WebSocket-Version: 13") == (status == "426"));
  }
}

TEST_CASE("a raw-socket handshake settles the serializer and both limits") {
  const HandshakeResult answer =
      handle_raw_socket_handshake(octets({0x7f, 0x12, 0, 0, 9}), kMessageLimit).value();
  CHECK(answer.reply == octets({0x7f, 0xf2, 0, 0}));
  CHECK(answer.request_size == 4);
  CHECK(answer.negotiated.value().serializer == Serializer::msgpack);
  CHECK(answer.negotiated.value().max_outgoing == 1024);
  CHECK(answer.negotiated.value().max_incoming == kMessageLimit);
}

TEST_CASE("a raw socket announces the largest power of two within the limit") {
  const auto with_limit = [](std::size_t limit) {
    return handle_raw_socket_handshake(octets({0x7f, 0xf3, 0, 0}), limit).value();
  };
  CHECK(with_limit(3000).reply == octets({0x7f, 0x23, 0, 0}));
  CHECK(with_limit(3000).negotiated.value().max_incoming == 2048);
  CHECK(with_limit(4 * kMessageLimit).reply == octets({0x7f, 0xf3, 0, 0}));
  CHECK(with_limit(100).reply == octets({0x7f, 0x03, 0, 0}));
  CHECK(with_limit(100).negotiated.value().max_incoming == 100);
}

TEST_CASE("a refused raw-socket handshake gets the error that the specification names") {
  const auto reply_to = [](const std::string& request) {
    const HandshakeResult answer = handle_raw_socket_handshake(request, kMessageLimit).value();
    CHECK_FALSE(answer.negotiated.has_value());
    CHECK_FALSE(answer.cause.empty());
    return answer.reply;
  };
  CHECK(reply_to(octets({0x7f, 0xf0, 0, 0})) == octets({0x7f, 0x10, 0, 0}));
  CHECK(reply_to(octets({0x7f, 0xf4, 0, 0})) == octets({0x7f, 0x10, 0, 0}));
  CHECK(reply_to(octets({0x7f, 0xf1, 1, 0})) == octets({0x7f, 0x30, 0, 0}));
  CHECK(reply_to(octets({0x7f, 0xf1, 0, 1})) == octets({0x7f, 0x30, 0, 0}));
  CHECK(reply_to(octets({0})).empty());
  CHECK(contains(reply_to("G"), "serves WAMP raw sockets"));
}

TEST_CASE("a URL is split into its parts, and printed as it was written") {
  const Url url = *parse_url("ws://[::1]:8080/ws?x=1");
  CHECK(url.scheme == Scheme::ws);
  CHECK(url.host == "::1");
  CHECK(url.port == 8080);
  CHECK(url.path == "/ws?x=1");
  for (const char* text :
       {"ws://127.0.0.1:0", "ws://[::1]:8080/ws?x=1", "tcp://router-1.test:65535",
        "wss://host:1/ws", "tls://host:1", "unix:///run/a b.sock"}) {
    CHECK(to_string(*parse_url(text)) == text);
  }
  CHECK(to_string(*parse_url("WS://host")) == "ws://host:80");
  CHECK(to_string(*parse_url("wss://host")) == "wss://host:443");
}

TEST_CASE("a bad URL is refused with its cause") {
  const std::vector<std::array<std::string, 2>> cases{
      {"localhost:8080", "expected ws://HOST:PORT"},
      {"http://host:1", "expected ws://HOST:PORT"},
      {"tls://host", "a port"},
      {"ws://:8080", "host is missing"},
      {"ws://user@host:1", "not a host name"},
      {"tcp://host", "a port"},
      {"ws://host:65536", "0 to 65535"},
      {"ws://host:-1", "0 to 65535"},
      {"ws://host:80x", "0 to 65535"},
      {"ws://::1:8080", "in brackets"},
      {"ws://[::1:8080", "closing bracket"},
      {"ws://[host]:1", "not an IPv6 address"},
      {"tcp://host:1/path", "no path"},
      {"ws://host:1/a b", "no space"},
      {"ws://host:1/\r\nX:y", "control character"},
      {"unix://relative.sock", "absolute path"},
      {"unix:///" + letters(107), "at most 107"},
  };
  for (const auto& [text, cause] : cases) {
    const Expected<Url> url = parse_url(text);
    REQUIRE_FALSE(static_cast<bool>(url));
    INFO(url.error().message);
    CHECK(contains(url.error().message, cause));
  }
}

TEST_CASE("only loopback addresses and Unix sockets are local") {
  for (const char* text : {"ws://127.0.0.1:1", "tcp://127.9.9.9:1", "ws://LocalHost:1",
                           "ws://[::1]:1", "ws://[::ffff:127.0.0.1]:1", "unix:///x"}) {
    CHECK(is_local(*parse_url(text)));
  }
  for (const char* text : {"ws://0.0.0.0:1", "ws://[::]:1", "ws://10.0.0.1:1",
                           "ws://127.0.0.1.test:1", "ws://[::ffff:10.0.0.1]:1"}) {
    CHECK_FALSE(is_local(*parse_url(text)));
  }
}

}  // namespace
TEST_CASE("a query parameter is read as a browser would read it") {
  const auto resume_in = [](std::string_view target) {
    return transports::query_parameter(target, "resume").value_or("absent");
  };
  CHECK(resume_in("/ws?resume=abc") == "abc");
  CHECK(resume_in("/?presume=1&resume=a%2Fb+c%c3%a9=&resume=2") == "a/b c\u00e9=");
  CHECK(resume_in("/?resume=100%&x=%41") == "100%");
  CHECK(resume_in("/?resume=%zz%4") == "%zz%4");
  CHECK(resume_in("/?resume").empty());
  CHECK(resume_in("/resume=abc") == "absent");
  CHECK(resume_in("/?resumed=abc&") == "absent");
}

}  // namespace spillway::transports
