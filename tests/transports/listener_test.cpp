#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <fstream>

#include "base/throttled_log.hpp"
#include "socket_rig.hpp"
#include "support/manual_clock.hpp"

namespace spillway::transports {
namespace {

using namespace test;
using namespace std::chrono_literals;

constexpr const char* kWebSocketUrl = "ws://127.0.0.1:0";
constexpr const char* kTcp = "tcp://127.0.0.1:0";

bool echoes(const Url& url) {
  ByteClient client = ByteClient::connected(url);
  const std::string expected = client.from_router("hello");
  return client.read(expected.size()) == expected;
}

std::string failure_to_listen(const Url& url) {
  EventLoop loop;
  const policy::Limits limits;
  ConnectionCounts connections;
  policy::LoginBudget budget;
  ListenerGroup group(loop, limits, connections, budget);
  try {
    const Listener listener(group, {url}, {});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no failure";
}

void check_abort(const std::string& stream, const std::string& cause) {
  REQUIRE(stream.size() > 4);
  CHECK(stream == raw_frame(stream.substr(4)));
  CHECK(Value::parse(stream.substr(4)) ==
        Value::array({3, {{"message", cause}}, "wamp.error.protocol_violation"}));
}

bool has_ipv6() {
  const Descriptor socket(::socket(AF_INET6, SOCK_STREAM, 0));
  return socket && failure_to_listen(*parse_url("tcp://[::1]:0")) == "no failure";
}

// UBSan opens a pipe to check an object's type, and reports a false error when it cannot.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

// While it exists, the process can open no file.
class NoDescriptorsLeft {
 public:
  NoDescriptorsLeft() {
    ::getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit none{0, usual_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptorsLeft() { ::setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
};

TEST_CASE("a listener binds a host name, and reports the port that it got") {
  const Server server("ws://localhost:0", {}, echo);
  CHECK(server.url().host == "localhost");
  CHECK(server.url().port != 0);
  CHECK(echoes(server.url()));
}

TEST_CASE("a listener binds an IPv6 address") {
  if (!has_ipv6()) {
    MESSAGE("skipped: this machine has no IPv6 loopback");
    return;
  }
  Server server("tcp://[::1]:0", {}, echo);
  CHECK(echoes(server.url()));
  server.with_first(
      [](Recorder& first) { CHECK(first.transport->info().address.starts_with("[::1]:")); });
}

TEST_CASE("a port in use is an error, and a port just given up is not") {
  Server server(kTcp, {}, echo);
  const std::string url = to_string(server.url());
  CHECK(failure_to_listen(server.url()) == "cannot listen on " + url + ": Address already in use");

  const ByteClient client = ByteClient::connected(server.url());
  server.with_first([](Recorder& first) { first.transport.reset(); });
  server.stop_listening();
  CHECK(echoes(Server(url, {}, echo).url()));
}

TEST_CASE("a Unix socket's file is replaced only if it is a stale socket") {
  const ScratchDirectory directory;
  const std::string path = directory.path() / "s";
  const Url url{.scheme = Scheme::unix_socket, .path = path};

  SUBCASE("stale") {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, path.size());
    REQUIRE(::bind(Descriptor(::socket(AF_UNIX, SOCK_STREAM, 0)).get(),
                   reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    CHECK(echoes(Server(to_string(url), {}, echo).url()));
    CHECK_FALSE(std::filesystem::exists(path));
  }
  SUBCASE("live") {
    const Server server(to_string(url), {}, echo);
    CHECK(contains(failure_to_listen(url), "another program is listening"));
    CHECK(echoes(url));
  }
  SUBCASE("no socket") {
    std::ofstream(path) << "precious";
    CHECK(contains(failure_to_listen(url), "is not a socket"));
    CHECK(std::filesystem::file_size(path) == 8);
  }
  SUBCASE("a successor's") {
    Server first(to_string(url));
    std::filesystem::remove(path);
    const Server successor(to_string(url), {}, echo);
    first.stop_listening();
    CHECK(echoes(url));
  }
}

TEST_CASE("a Unix socket's path that cannot be used is a clear error") {
  const ScratchDirectory directory;
  const auto failure_at = [&](const std::string& name) {
    return failure_to_listen({.scheme = Scheme::unix_socket, .path = directory.path() / name});
  };
  CHECK(contains(failure_at(letters(108)), "at most 107 bytes"));
  CHECK(contains(failure_at("missing/s"), "No such file or directory"));
}

TEST_CASE("a handshake may come a byte at a time, with a frame behind its last") {
  Server server(kWebSocketUrl, {}, echo);
  ByteClient client(server.url());
  const std::string request = upgrade_request();
  for (std::size_t at = 0; at + 1 < request.size(); ++at) client.send(request.substr(at, 1));
  CHECK(echoes(server.url()));  // by now the listener has read those
  client.send(request.back() + client.to_router("mine"));
  CHECK(client.read_through(client.from_router("mine")).starts_with("HTTP/1.1 101"));
}

TEST_CASE("a client of the other transport is refused at once, and the log says so") {
  const CapturedLog log;
  const Server websocket(kWebSocketUrl, {.hello_timeout = 1h});
  ByteClient raw_client(websocket.url());
  raw_client.send(raw_handshake());
  CHECK(raw_client.read_to_end().starts_with("HTTP/1.1 400"));
  CHECK(log.count("raw-socket handshake, but the port serves WebSocket") == 1);

  const Server raw(kTcp, {.hello_timeout = 1h});
  ByteClient http_client(raw.url());
  http_client.send(upgrade_request());
  CHECK(http_client.read_to_end().starts_with("HTTP/1.1 400"));
  CHECK(log.count("HTTP or WebSocket, but the port serves WAMP raw sockets") == 1);
}

TEST_CASE("a client that is still sending an endless request gets to read its refusal") {
  const Server server(kWebSocketUrl);
  ByteClient client(server.url());
  client.send("GET / HTTP/1.1\r\nCookie: " + letters(1'000'000));
  CHECK(client.read_to_end().starts_with("HTTP/1.1 431"));
}

TEST_CASE("a fault before the first message gets its close code, or an ABORT") {
  const std::string too_large = "a message is larger than the limit of 1024 bytes";
  const auto answer_to = [](const std::string& url, const std::string& bytes) {
    const Server server(url, {.max_message = 1024});
    ByteClient client(server.url());
    client.handshake();
    client.send(bytes);
    return client.read_to_end();
  };
  CHECK(answer_to(kWebSocketUrl, websocket_header(kText, 1025, 0x80)) ==
        server_frame(kClose, big_endian(1009, 2) + too_large));
  CHECK(answer_to(kWebSocketUrl, client_frame(kText, "\xff")) ==
        server_frame(kClose, big_endian(1007, 2) + "a text message is not UTF-8"));
  CHECK(answer_to(kWebSocketUrl, client_frame(kClose, "")) == server_frame(kClose, ""));
  check_abort(answer_to(kTcp, octets({0, 0, 4, 1})), too_large);
  check_abort(answer_to(kTcp, raw_frame("", 3)), "a frame has a reserved type");
}

TEST_CASE("max_login_message limits the first message by its header, and no later one") {
  const policy::Limits limits{.max_login_message = 1000};
  const std::string cause =
      "the first message is larger than the limit of 1000 bytes: see max_login_message";
  Server websocket(kWebSocketUrl, limits, echo);
  Server raw(kTcp, limits, echo);
  const auto answer_to = [](const Server& server, const std::string& bytes) {
    ByteClient client(server.url());
    client.handshake();
    client.send(bytes);
    return client.read_to_end();
  };
  const std::string too_large = server_frame(kClose, big_endian(1009, 2) + cause);
  CHECK(answer_to(websocket, websocket_header(kText, 1001, 0x80)) == too_large);
  CHECK(answer_to(websocket, client_frame(kText - kFinal, letters(600)) +
                                 websocket_header(kFinal, 401, 0x80)) == too_large);
  check_abort(answer_to(raw, big_endian(1001, 4)), cause);

  for (const Server* server : {&websocket, &raw}) {
    ByteClient client(server->url());
    client.handshake();
    client.send(client.to_router(letters(1000)) + client.to_router(letters(5000)));
    const std::string echoed =
        client.from_router(letters(1000)) + client.from_router(letters(5000));
    CHECK(client.read(echoed.size()) == echoed);
  }
}

TEST_CASE("the time to HELLO covers the handshake and the first message, and no more") {
  const policy::Limits limits{.hello_timeout = 500ms};
  const Server websocket(kWebSocketUrl, limits, echo);
  const Server raw(kTcp, limits);
  ByteClient punctual = ByteClient::connected(websocket.url());
  ByteClient silent(websocket.url());
  ByteClient silent_raw(raw.url());
  ByteClient unfinished(websocket.url());
  unfinished.handshake();
  unfinished.send(client_frame(kText - kFinal, "["));
  ByteClient unfinished_raw(raw.url());
  unfinished_raw.handshake();

  const std::string cause = "no HELLO came within 500 ms";
  CHECK(silent.read_to_end().starts_with("HTTP/1.1 408"));
  CHECK(silent_raw.read_to_end().empty());
  CHECK(unfinished.read_to_end() == unfinished.close_from_router(1008, cause));
  check_abort(unfinished_raw.read_to_end(), cause);
  punctual.send(punctual.to_router("still here"));
  const std::string echoed = punctual.from_router("hello") + punctual.from_router("still here");
  CHECK(punctual.read(echoed.size()) == echoed);
}

TEST_CASE("past max_connections a client is told so, until a place is free") {
  std::string url = kWebSocketUrl;
  std::string refusal = "HTTP/1.1 503";
  SUBCASE("WebSocket") {}
  SUBCASE("raw socket") {
    url = kTcp;
    refusal = octets({0x7f, 0x40, 0, 0});
  }
  Server server(url, {.max_connections = 2}, echo);
  ByteClient arrived = ByteClient::connected(server.url());
  ByteClient greeting(server.url());
  greeting.handshake();
  CHECK(ByteClient(server.url()).read_to_end().starts_with(refusal));
  CHECK(server.connections.total() == 2);

  arrived.close();
  greeting.close();
  REQUIRE(server.worker.eventually([&] { return server.connections.total() == 0; }));
  CHECK(echoes(server.url()));
}

TEST_CASE("refusals hold few descriptors and log few lines, however many come") {
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  constexpr int kClients = 200;
  const CapturedLog log;
  const Server server(kWebSocketUrl, {.max_connections = 0});
  const auto before = open_descriptors();
  std::vector<ByteClient> clients;
  for (int i = 0; i < kClients; ++i) {
    CHECK(contains(clients.emplace_back(server.url()).read_to_end(), "limit of 0 connections"));
  }
  CHECK(open_descriptors() - before - kClients < kClients / 2);
  CHECK(log.count("refused") < kClients / 2);
}

TEST_CASE("a throttled log says how many lines it left out") {
  const CapturedLog log;
  ManualClock clock;
  ThrottledLog throttled(clock.timers, 2);
  for (int i = 0; i < 5; ++i) throttled.warn("trouble");
  CHECK(log.count("trouble") == 2);
  clock.advance(ThrottledLog::kPeriod);
  CHECK(log.count("3 more like this in 10 s: trouble") == 1);
  throttled.warn("again");
  clock.advance(ThrottledLog::kPeriod);
  CHECK(log.count("again") == 1);
}

TEST_CASE("a listener that runs out of descriptors says so once, and recovers" *
          doctest::skip(kSanitized)) {
  const CapturedLog log;
  Server server(kTcp, {}, echo);
  ByteClient client(AF_INET);
  {
    const NoDescriptorsLeft shortage;
    client.connect(server.url());
    REQUIRE(server.worker.eventually([&] { return log.count("Too many open files") > 0; }));
  }
  client.handshake();
  CHECK(echoes(server.url()));
  CHECK(log.count("cannot accept") == 1);
}

TEST_CASE("destroying a listener closes only the connections that are in their handshake") {
  Server server("unix");
  ByteClient arrived = ByteClient::connected(server.url());
  ByteClient greeting(server.url());
  greeting.handshake();
  server.with_first([](Recorder& first) { first.after_message = echo; });
  server.stop_listening();
  CHECK(greeting.read_to_end().empty());
  CHECK(server.connections.total() == 1);
  arrived.send(raw_frame("on"));
  CHECK(arrived.read(6) == raw_frame("on"));
}

}  // namespace
}  // namespace spillway::transports
