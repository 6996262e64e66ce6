// Origins, and the batched subprotocols.
#include <doctest/doctest.h>

#include <random>

#include "socket_rig.hpp"
#include "transports/handshake.hpp"

namespace spillway::transports {
namespace {

using namespace test;

TEST_CASE("by default only pages from this machine pass, or from a host that can be trusted") {
  for (const char* origin : {"http://localhost:3000", "https://127.0.0.1", "http://[::1]:80",
                             "http://app.localhost", "HTTP://LOCALHOST"}) {
    CHECK(OriginRule{}.allows(origin, "127.0.0.1:8080"));
  }
  for (const char* origin :
       {"null", "", "file://", "http://site.test", "http://localhost.site.test",
        "http://127.0.0.1.site.test", "http://site.test/.localhost", "http://localhost@site.test",
        "localhost"}) {
    CHECK_FALSE(OriginRule{}.allows(origin, "site.test:8080"));
  }
  const OriginRule remote{.trusts_own_host = true};
  CHECK(remote.allows("https://site.test", "Site.test:8080"));
  CHECK_FALSE(remote.allows("https://other.test", "site.test:8080"));
  CHECK_FALSE(remote.allows("null", ""));
}

TEST_CASE("a pattern allows its scheme, host and port, and nothing that only looks like them") {
  const auto allows = [](const char* pattern, const char* origin) {
    const std::vector patterns{*parse_origin_pattern(pattern)};
    return OriginRule{.patterns = &patterns}.allows(origin, "localhost");
  };
  CHECK(allows("https://Site.test:443/", "https://site.test"));
  CHECK(allows("https://*.site.test", "https://a.b.site.test"));
  CHECK(allows("http://[::1]:*", "http://[::1]:81"));
  CHECK(allows("*", "null"));
  CHECK(allows("null", "null"));
  CHECK_FALSE(allows("null", "other"));
  CHECK_FALSE(allows("https://site.test", "http://site.test"));
  CHECK_FALSE(allows("https://site.test", "https://site.test:80"));
  CHECK_FALSE(allows("https://site.test", "http://localhost"));
  CHECK_FALSE(allows("https://*.site.test", "https://site.test"));
  CHECK_FALSE(allows("https://*.site.test", "https://badsite.test"));
  for (const char* bad : {"site.test", "https://site.test/app", "https://*", "https://a*.test",
                          "ws://site.test", "https://site.test:x", ""}) {
    CHECK_FALSE(static_cast<bool>(parse_origin_pattern(bad)));
  }
}

TEST_CASE("a reload changes which origins may connect") {
  Server server("ws://127.0.0.1:0");
  const auto status = [&] {
    ByteClient client(server.url());
    client.send(
        upgrade_request("Origin: https://site.test\r\nSec-WebSocket-Protocol: wamp.2.json\r\n"));
    return client.read(12).substr(9);
  };
  CHECK(status() == "403");
  server.reconfigure({.origins = std::vector<std::string>{"https://site.test"}});
  CHECK(status() == "101");
}

struct BatchedClient {
  BatchedClient(const Server& server, bool is_text) : socket(server.url()), is_text(is_text) {
    const std::string name = is_text ? "wamp.2.json.batched" : "wamp.2.cbor.batched";
    socket.send(upgrade_request("Sec-WebSocket-Protocol: " + name + "\r\n"));
    CHECK(contains(socket.read_through("\r\n\r\n"), name + "\r\n"));
  }

  std::string item(const std::string& message) const {
    return is_text ? message + "\x1e" : big_endian(message.size(), 4) + message;
  }
  std::string framed(const std::string& batch) const {
    return client_frame(is_text ? kText : kBinary, batch);
  }

  // The payload of the next frame, which must be of that kind.
  std::string read_frame(std::optional<unsigned> first = {}) {
    const std::string start = socket.read(2);
    REQUIRE(static_cast<unsigned char>(start.at(0)) == first.value_or(is_text ? kText : kBinary));
    std::size_t size = static_cast<unsigned char>(start.at(1));
    if (size >= 126) {
      const std::string length = socket.read(size == 126 ? 2 : 8);
      size = read_big_endian(length);
    }
    return socket.read(size);
  }

  ByteClient socket;
  bool is_text;
};

bool text_then_binary() {
  bool is_text = false;
  SUBCASE("text") { is_text = true; }
  SUBCASE("binary") {}
  return is_text;
}

TEST_CASE("the rest of the first batch moves to another thread with its connection") {
  Server server("ws://127.0.0.1:0");
  BatchedClient client(server, text_then_binary());
  client.socket.send(client.framed(client.item("a") + client.item("b") + client.item("c")) +
                     client.framed(client.item("d")));
  CHECK(server.first_eventually([](Recorder& first) {
    return first.messages == std::vector<std::string>{"a", "b", "c", "d"};
  }));
}

TEST_CASE("batches go out whole through partial writes, and the farewell follows what was taken") {
  std::string url;
  SUBCASE("plain") { url = "ws://127.0.0.1:0"; }
  SUBCASE("TLS") { url = "wss://127.0.0.1:0"; }
  for (const bool is_text : {true, false}) {
    Server server(url);
    BatchedClient client(server, is_text);
    client.socket.send(client.framed(client.item("hello")));
    std::mt19937 random(2);
    std::vector<FrameRef> frames;
    for (std::size_t i = 0; i < 40'000; ++i) {
      const std::size_t size = i % 1000 == 9 ? 32'760 + i / 1000 : random() % 1000;
      const FrameRef frame = Frame::copy_of(letters(i == 5000 ? 3'000'000 : size, i));
      frames.push_back(i % 3 == 2 ? Frame::with_base("head", frame, frame->size(), {}) : frame);
    }
    server.with_first([&](Recorder& first) {
      first.outgoing = frames;
      first.on_writable();
    });
    std::string received;
    std::size_t batches = 0;
    for (; received.size() < 8'000'000; ++batches) received += client.read_frame();
    std::size_t taken = 0;
    server.with_first([&](Recorder& first) {
      first.transport->close(Frame::copy_of("goodbye"), CloseReason::normal, {});
      taken = first.written;
    });
    std::string expected;
    for (std::size_t i = 0; i < taken; ++i)
      expected += client.item(std::string(frames[i]->bytes()));
    expected += client.item("goodbye");
    while (received.size() < expected.size()) received += client.read_frame();
    CHECK((received == expected));
    CHECK(client.read_frame(kClose) == big_endian(1000, 2));
    CHECK(batches < taken / 20);
  }
}

TEST_CASE("a batch that is empty or cut short is a fault, after the messages before the cut") {
  const bool is_text = text_then_binary();
  for (const std::size_t size : {0U, 2U, 7U}) {
    Server server("ws://127.0.0.1:0");
    BatchedClient client(server, is_text);
    const std::string batch = client.item("cut short").substr(0, size);
    client.socket.send(client.framed(client.item("hello") + batch) + client.framed(""));
    CHECK(client.read_frame() == client.item("abort"));
    CHECK(client.read_frame(kClose).starts_with(big_endian(1002, 2)));
    server.with_first([&](Recorder& first) {
      CHECK(first.messages.size() == 1);
      CHECK(contains(first.fault.value(), "no message") == batch.empty());
    });
  }
}

}  // namespace
}  // namespace spillway::transports
