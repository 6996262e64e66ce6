#include "cluster/nats/io_queue.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::nats {
namespace {

TEST_CASE("a command for one connection is not sent on the next") {
  IoQueue queue([] {});
  queue.connected(1024);
  CHECK(queue.send({.subject = "first"}, 0));
  queue.disconnected({ClusterError::Kind::unreachable, "lost"});
  queue.connected(1024);
  CHECK_FALSE(queue.send({.subject = "unaware"}, 0));
  CHECK(queue.send({.subject = "aware"}, 1));
  const std::vector<Command> commands = queue.take_commands(IoQueue::kMaxBytes);
  REQUIRE(commands.size() == 1);
  CHECK(commands[0].subject == "aware");
}

}  // namespace
}  // namespace spillway::cluster::nats
