#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <set>

#include "support/suite.hpp"

namespace spillway::test {
namespace {

constexpr std::size_t kVisitors = 5000;

// Says HELLO and, without waiting for WELCOME, GOODBYE. Returns the socket, still open.
int visit(const std::string& path) {
  std::string bytes{'\x7f', '\xf1', 0, 0};
  for (const std::string message : {R"([1,"realm1",{"roles":{"caller":{}}}])", R"([6,{},"a.b"])"}) {
    bytes += std::string{0, 0, 0, static_cast<char>(message.size())} + message;
  }
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  REQUIRE(::connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(::write(socket, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
  ::shutdown(socket, SHUT_WR);  // or the router would wait for another HELLO
  return socket;
}

struct SessionObserver {
  explicit SessionObserver(Client connected) : client(std::move(connected)) {}

  void watch() {
    client.subscribe("wamp.session.on_join",
                     [this](const Event& event) { joined.add(event.args()[0]["session"]); });
    client.subscribe("wamp.session.on_leave", first_argument_into(left));
  }

  Collector<std::uint64_t> joined;
  Collector<std::uint64_t> left;
  Client client;
};

TEST_CASE("5,000 sessions in a burst give each observer exactly 5,000 joins and leaves") {
  RouterRig rig({TransportKind::ws, Serializer::json, true});
  SessionObserver local(rig.connect(TransportKind::inprocess, Serializer::msgpack));
  SessionObserver remote(rig.connect());
  local.watch();
  remote.watch();

  // In batches that fit the usual limit of 1,024 descriptors, counting both ends.
  const std::string path = rig.router().urls().back().substr(std::string("unix://").size());
  for (std::size_t visited = 0; visited < kVisitors;) {
    std::vector<int> sockets;
    for (; sockets.size() < 250; ++visited) sockets.push_back(visit(path));
    for (const int socket : sockets) {
      std::array<char, 2048> answer{};
      while (::read(socket, answer.data(), answer.size()) > 0) continue;
      ::close(socket);
    }
  }

  for (SessionObserver* observer : {&local, &remote}) {
    observer->left.wait_for(kVisitors);
    catch_up(observer->client);
    const auto joined = observer->joined.items();
    const auto left = observer->left.items();
    CHECK(joined.size() == kVisitors);
    CHECK(left.size() == kVisitors);
    const std::set<std::uint64_t> distinct(joined.begin(), joined.end());
    CHECK(distinct.size() == kVisitors);
    CHECK(distinct == std::set<std::uint64_t>(left.begin(), left.end()));
  }
}

}  // namespace
}  // namespace spillway::test
