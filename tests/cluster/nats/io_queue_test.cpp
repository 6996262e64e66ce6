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

TEST_CASE("urgent commands overtake data, but not each other or the first subscriptions") {
  IoQueue queue([] {});
  queue.subscribe(1, "replies");
  queue.connected(1024);
  queue.send({.subject = "data1"}, 0);
  queue.send({.subject = "urgent1", .urgency = Urgency::urgent}, 0);
  queue.send({.subject = "data2"}, 0);
  queue.send({.subject = "urgent2", .urgency = Urgency::urgent}, 0);
  std::string order;
  for (const Command& command : queue.take_commands(IoQueue::kMaxBytes))
    order += command.subject + " ";
  CHECK(order == "replies urgent1 urgent2 data1 data2 ");
}

}  // namespace
}  // namespace spillway::cluster::nats
