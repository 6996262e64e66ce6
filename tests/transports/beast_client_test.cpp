// The router's WebSocket codec against another implementation of the protocol.
#include <doctest/doctest.h>

#include "socket_rig.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace spillway::transports {
namespace {

using namespace test;
using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace beast = boost::beast;
namespace websocket = beast::websocket;

struct BeastClient {
  BeastClient(const Server& server, const std::string& subprotocols) {
    stream.next_layer().connect({asio::ip::address_v4::loopback(), server.url().port});
    stream.set_option(websocket::stream_base::decorator([=](websocket::request_type& request) {
      request.set(beast::http::field::sec_websocket_protocol, subprotocols);
    }));
    stream.handshake(response, "localhost", "/ws");
  }

  void write(const std::string& message) { stream.write(asio::buffer(message)); }

  // Nothing once the router has closed the WebSocket.
  std::optional<std::string> read() {
    beast::flat_buffer buffer;
    beast::error_code error;
    stream.read(buffer, error);
    if (error == websocket::error::closed) return std::nullopt;
    if (error) throw beast::system_error(error);
    return beast::buffers_to_string(buffer.data());
  }

  asio::io_context io;
  websocket::stream<asio::ip::tcp::socket, /*deflateSupported=*/false> stream{io};
  websocket::response_type response;
};

TEST_CASE("Beast's client gets messages of every length back, whole or fragmented") {
  const Server server("ws://127.0.0.1:0", {}, echo);
  bool is_text = true;
  SUBCASE("text, whole") {}
  SUBCASE("binary, fragmented") { is_text = false; }
  BeastClient client(server, is_text ? "wamp.2.json" : "x, wamp.2.msgpack, wamp.2.json");
  CHECK(std::string(client.response[beast::http::field::sec_websocket_protocol]) ==
        (is_text ? "wamp.2.json" : "wamp.2.msgpack"));
  client.stream.text(is_text);
  client.stream.auto_fragment(!is_text);
  for (const std::size_t size : {0U, 1U, 125U, 126U, 65535U, 65536U, 3'000'000U}) {
    const std::string message = letters(size, size);
    client.write(message);
    CHECK((client.read() == message));
    CHECK(client.stream.got_text() == is_text);
  }
}

TEST_CASE("Beast's client gets a PONG for a ping between fragments") {
  const Server server("ws://127.0.0.1:0", {}, echo);
  BeastClient client(server, "wamp.2.json");
  std::string pongs;
  client.stream.control_callback([&](websocket::frame_type type, beast::string_view payload) {
    if (type == websocket::frame_type::pong) pongs.append(payload.data(), payload.size());
  });
  // Once before the connection is handed to its worker, and once after.
  for (const char* ping : {"a", "b"}) {
    client.stream.write_some(false, asio::buffer(std::string("caf\xc3")));
    client.stream.ping(ping);
    client.stream.write_some(true, asio::buffer(std::string("\xa9")));
    CHECK(client.read() == "caf\xc3\xa9");
  }
  CHECK(pongs == "ab");
}

TEST_CASE("Beast's client completes a close that it starts") {
  Server server("ws://127.0.0.1:0");
  BeastClient client(server, "wamp.2.json");
  client.write("hello");
  client.stream.close({static_cast<websocket::close_code>(4000), "done\n"});
  CHECK(client.stream.reason().code == 4000);
  REQUIRE(server.first_eventually([](Recorder& first) { return first.closed.has_value(); }));
  server.with_first([](Recorder& first) {
    CHECK(first.closed == R"(the client closed the WebSocket with code 4000: "done\n")");
  });
}

TEST_CASE("Beast's client answers the router's pings, and then reads its farewell and close") {
  Server server("ws://127.0.0.1:0", {.ping_interval = 2ms});
  BeastClient client(server, "wamp.2.json");
  int pings = 0;
  client.stream.control_callback([&](websocket::frame_type type, beast::string_view /*payload*/) {
    if (type != websocket::frame_type::ping || ++pings != 3) return;
    server.with_first([](Recorder& first) {
      first.transport->close(Frame::copy_of("goodbye"), CloseReason::going_away, {});
    });
  });
  client.write("hello");
  CHECK(client.read() == "goodbye");
  CHECK_FALSE(client.read().has_value());
  CHECK(client.stream.reason().code == 1001);
}

}  // namespace
}  // namespace spillway::transports
