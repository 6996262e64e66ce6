#include <doctest/doctest.h>

#include <random>

#include "socket_rig.hpp"

namespace spillway::transports {
namespace {

using namespace test;
using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

constexpr const char* kWebSocket = "ws://127.0.0.1:0";
constexpr policy::Limits kQuickPings{.ping_interval = 10ms, .ping_timeout = 50ms};

std::string each_kind_of_socket() {
  std::string url;
  SUBCASE("WebSocket") { url = kWebSocket; }
  SUBCASE("TCP") { url = "tcp://127.0.0.1:0"; }
  SUBCASE("Unix") { url = "unix"; }
  SUBCASE("WebSocket over TLS") { url = "wss://127.0.0.1:0"; }
  SUBCASE("TLS") { url = "tls://127.0.0.1:0"; }
  return url;
}

bool is_closed(Recorder& recorder) { return recorder.closed.has_value(); }

// Queues far more than the kernel holds, in frames that a full buffer is unlikely to end between.
constexpr std::size_t kBacklogFrames = 200;
const std::string& backlog_message() {
  static const std::string message = letters(100'003);
  return message;
}

void queue_backlog(Recorder& recorder) {
  recorder.outgoing.assign(kBacklogFrames, Frame::copy_of(backlog_message()));
  recorder.on_writable();
  CHECK(recorder.has_backlog());
}

std::string repeated(const std::string& bytes, std::size_t count) {
  std::string all;
  while (count-- > 0) all += bytes;
  return all;
}

TEST_CASE("what came with the handshake moves to another thread, a split frame included") {
  Server server(each_kind_of_socket(), {}, echo);
  ByteClient client(server.url());
  const bool is_websocket = transports::is_websocket(server.url().scheme);
  const std::string third = client.to_router("third");
  client.send((is_websocket ? upgrade_request() : raw_handshake()) + client.ping("early") +
              client.to_router("first") + client.to_router("second") + third.substr(0, 7));
  client.read_through(client.pong_from_router("early") + client.from_router("first") +
                      client.from_router("second"));
  client.send(third.substr(7));
  client.read_through(client.from_router("third"));

  server.with_first([&](Recorder& first) {
    CHECK(first.first_message == "first");
    CHECK(first.messages == Lines{"first", "second", "third"});
    const policy::PeerInfo& info = first.transport->info();
    CHECK(info.transport == (is_websocket ? "websocket" : "rawsocket"));
    CHECK(info.serializer == Serializer::json);
    CHECK(info.address.starts_with(server.url().port == 0 ? "unix" : "127.0.0.1:"));
  });
}

TEST_CASE("frames of every size come whole and in order through partial writes") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  std::mt19937 random(1);
  std::vector<FrameRef> frames;
  std::string expected;
  for (std::size_t i = 0; i < 24'000; ++i) {
    // Stretches of small frames fill the copy buffer, and stretches of large ones the iovecs.
    const std::size_t size = i % 8000 == 1    ? 1'000'000
                             : i % 8000 < 600 ? 2000 + i % 500
                                              : random() % 200;
    frames.push_back(Frame::copy_of(letters(size, i)));
    expected += client.from_router(frames.back()->bytes());
  }
  server.with_first([&](Recorder& first) {
    first.outgoing = frames;
    first.on_writable();
    CHECK(first.has_backlog());
  });
  CHECK((client.read(expected.size()) == expected));
}

TEST_CASE("a begun frame is finished without another write") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  const std::string message = letters(8'000'000);
  server.with_first([&](Recorder& first) {
    const std::array frames{Frame::copy_of(message)};
    CHECK(first.transport->write(frames) == 1);
  });
  const std::string expected = client.from_router(message);
  CHECK((client.read(expected.size()) == expected));
}

TEST_CASE("a PONG passes the backlog, but never enters a begun frame") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  server.with_first(queue_backlog);
  client.send(client.ping("there?") + client.to_router("pinged"));
  REQUIRE(server.first_eventually([](Recorder& first) { return first.messages.size() == 2; }));

  const std::string frame = client.from_router(backlog_message());
  const std::string pong = client.pong_from_router("there?");
  std::string stream = client.read(frame.size() * kBacklogFrames + pong.size());
  const std::size_t at = stream.find(pong);
  REQUIRE(at < stream.size() / 2);
  CHECK(at % frame.size() == 0);
  CHECK((stream.erase(at, pong.size()) == repeated(frame, kBacklogFrames)));
}

TEST_CASE("a WebSocket that floods pings without reading is owed only the latest PONGs") {
  Server server(kWebSocket);
  ByteClient client = ByteClient::connected(server.url());
  const std::string flood = repeated(client.ping(letters(125)), 150'000);
  client.send(flood + client.ping("latest") + client.to_router("done"));
  REQUIRE(server.first_eventually([](Recorder& first) { return first.messages.size() == 2; }));
  server.with_first([](Recorder& first) { first.transport->close({}, CloseReason::normal, {}); });
  const std::string stream = client.read_to_end();
  CHECK(stream.size() < flood.size() / 4);
  CHECK(stream.ends_with(client.pong_from_router("latest") + client.close_from_router(1000)));
}

TEST_CASE("a raw socket that floods pings is not read until it takes its PONGs, and gets all") {
  Server server("unix");
  ByteClient client(server.url());
  client.handshake();
  SUBCASE("before its first message") {}
  SUBCASE("after its first message") { client.send(client.to_router("hello")); }
  const std::string ping = client.ping(letters(1000));
  const std::string flood = repeated(ping, 20'000);
  const std::size_t sent = client.send_until_stuck(flood);
  CHECK(sent < flood.size() / 2);
  const std::string pongs = repeated(client.pong_from_router(letters(1000)), sent / ping.size());
  CHECK((client.read(pongs.size()) == pongs));
}

TEST_CASE("a paused transport keeps the rest of its read, and reads on only when resumed") {
  Server server(each_kind_of_socket(), {}, [](Recorder& recorder) {
    if (recorder.messages.size() == 1) recorder.transport->pause_reading(true);
  });
  ByteClient client(server.url());
  client.handshake();
  client.send(client.to_router("one") + client.to_router("two"));
  REQUIRE(server.first_eventually([](Recorder& first) { return first.messages.size() == 1; }));

  const std::string frame = client.to_router(letters(50'000));
  const std::size_t whole = client.send_until_stuck(repeated(frame, 400)) / frame.size();
  CHECK(whole > 0);
  server.with_first([](Recorder& first) {
    CHECK(first.messages == Lines{"one"});
    first.transport->pause_reading(false);
  });
  CHECK(
      server.first_eventually([&](Recorder& first) { return first.messages.size() == 2 + whole; }));
}

TEST_CASE("a transport that pauses after each message delivers all of them, in order") {
  InputBudget budget(std::size_t{1} << 20);
  budget.hold(budget.limit() / 2 - 20'000);  // so that it is tight at times
  const std::size_t used = budget.used();
  Server server(each_kind_of_socket(), {}, [&](Recorder& recorder) {
    recorder.transport->set_input_budget(budget);
    recorder.transport->pause_reading(true);
    server.worker.loop.post([&transport = *recorder.transport, now = recorder.messages.size() % 2] {
      transport.pause_reading(false);
      if (now != 0) transport.deliver_kept_input();
    });
  });
  ByteClient client(server.url());
  client.handshake();
  std::mt19937 random(1);
  Lines sent;
  std::string bytes;
  while (sent.size() < 200) {
    bytes += client.to_router(sent.emplace_back(letters(1 + random() % (8U << random() % 15))));
  }
  client.send(bytes);
  CHECK(server.first_eventually([&](Recorder& first) { return first.messages == sent; }));
  server.with_first([&](Recorder& /*first*/) { CHECK(budget.used() == used); });
}

TEST_CASE("a stalled client finds the farewell after the router has closed") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  server.with_first([](Recorder& first) { first.transport->pause_reading(true); });
  // Input that is left unread would turn the close into a reset.
  client.send(client.to_router("unread"));
  std::size_t begun = 0;
  server.with_first([&](Recorder& first) {
    queue_backlog(first);
    first.transport->close(Frame::copy_of("goodbye"), CloseReason::policy_violation, {});
    begun = first.written;
    CHECK(first.transport->write(first.outgoing) == 0);
    CHECK_FALSE(is_closed(first));
  });
  REQUIRE(server.first_eventually(is_closed));
  CHECK(server.connections == 0);
  CHECK((client.read_to_end() == repeated(client.from_router(backlog_message()), begun) +
                                     client.from_router("goodbye") +
                                     client.close_from_router(1008)));
  CHECK_FALSE(client.tls_is_open());
  server.with_first([](Recorder& first) { CHECK(first.messages == Lines{"hello"}); });
}

TEST_CASE("closing from a callback stops the messages of the same read") {
  Server server(each_kind_of_socket(), {}, [](Recorder& recorder) {
    if (recorder.messages.size() == 2) recorder.transport->close({}, CloseReason::going_away, {});
  });
  ByteClient client = ByteClient::connected(server.url());
  client.send(client.to_router("last") + client.to_router("too late"));
  CHECK(client.read_to_end() == client.close_from_router(1001));
  client.close();
  REQUIRE(server.first_eventually(is_closed));
  server.with_first([](Recorder& first) { CHECK(first.messages == Lines{"hello", "last"}); });
}

TEST_CASE("a fault is reported, and its code and cause follow the farewell") {
  Server server(each_kind_of_socket(), {.max_message = 1024});
  ByteClient client = ByteClient::connected(server.url());
  client.send(client.to_router(letters(1025)) + client.to_router("too late"));
  const std::string cause = "a message is larger than the limit of 1024 bytes";
  CHECK(client.read_to_end() ==
        client.from_router("abort") + client.close_from_router(1009, cause));
  server.with_first([&](Recorder& first) {
    CHECK(first.fault == cause);
    CHECK(first.messages == Lines{"hello"});
  });
}

TEST_CASE("a PING whose PONG its sender would not accept is a fault") {
  Server server("unix");
  ByteClient client(server.url());
  client.send(octets({0x7f, 0x01, 0, 0}) + raw_frame("hello") + client.ping(letters(513)));
  CHECK(client.read_to_end() == raw_handshake() + raw_frame("abort"));
  server.with_first([](Recorder& first) { CHECK(first.transport->info().max_message == 512); });
}

TEST_CASE("what a client sent before it vanished still arrives after a write has failed") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  server.with_first([](Recorder& first) { first.transport->pause_reading(true); });
  client.send(client.to_router("last words"));
  client.close();
  REQUIRE(server.first_eventually([](Recorder& first) {
    first.send("anyone there?");
    return first.has_backlog();
  }));
  server.with_first([](Recorder& first) { first.transport->pause_reading(false); });
  REQUIRE(server.first_eventually(is_closed));
  server.with_first([](Recorder& first) { CHECK(first.messages == Lines{"hello", "last words"}); });
}

TEST_CASE("destroying a transport closes it at once, and frees its place") {
  Server server(each_kind_of_socket());
  ByteClient client = ByteClient::connected(server.url());
  server.with_first([](Recorder& first) { first.transport.reset(); });
  CHECK(client.read_to_end().empty());
  CHECK(server.connections == 0);
  server.with_first([](Recorder& first) { CHECK_FALSE(is_closed(first)); });
}

TEST_CASE("a WebSocket that does not answer its ping is dropped, and told why") {
  Server server(kWebSocket, kQuickPings);
  ByteClient client = ByteClient::connected(server.url());
  const std::string cause = "the client did not answer a ping";
  CHECK(client.read_to_end() ==
        server_frame(kPing, "") + server_frame(kClose, big_endian(1008, 2) + cause));
  CHECK(server.first_eventually([&](Recorder& first) { return first.closed == cause; }));
}

TEST_CASE("a raw socket is pinged where the setting asks, and again after it answers") {
  Server server("tcp://127.0.0.1:0", {.ping_interval = 5ms}, {}, /*ping_raw_sockets=*/true);
  ByteClient client = ByteClient::connected(server.url());
  CHECK(client.read(4) == raw_frame("", 1));
  client.send(raw_frame("", 2));
  CHECK(client.read(4) == raw_frame("", 1));
}

TEST_CASE("a Unix socket's unread ping is no backlog") {
  Server server("unix", kQuickPings, {}, /*ping_raw_sockets=*/true);
  const ByteClient client = ByteClient::connected(server.url());
  CHECK(server.first_eventually(
      [](Recorder& first) { return first.closed == "the client did not answer a ping"; }));
}

TEST_CASE("a client that is spared pings outlives one that is not") {
  std::string url = kWebSocket;
  std::function<void(Recorder&)> spare;
  SUBCASE("a raw socket") { url = "unix"; }
  SUBCASE("a backlog") { spare = queue_backlog; }
  SUBCASE("a pause") {
    spare = [](Recorder& recorder) { recorder.transport->pause_reading(true); };
  }
  SUBCASE("bytes that the kernel has yet to send") {
    spare = [](Recorder& recorder) { recorder.send(letters(400'000)); };
  }
  Server server(url, kQuickPings, spare);
  const ByteClient client = ByteClient::connected(server.url());
  Server control(kWebSocket, {.ping_interval = 50ms, .ping_timeout = 150ms});
  const ByteClient doomed = ByteClient::connected(control.url());
  REQUIRE(control.first_eventually(is_closed));
  server.with_first([](Recorder& first) { CHECK_FALSE(is_closed(first)); });
}

}  // namespace
}  // namespace spillway::transports
