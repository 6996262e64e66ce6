// The store after NATS has lost the newest events of a stream.
#include "cluster/names.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

struct RewindServer {
  test::NatsServers server;
};

struct RewindRig : RewindServer, StoreCluster {
  RewindRig() : StoreCluster(server) {}

  StoreNode& join_and_listen() {
    StoreNode& node = join();
    node.store->set_observer(
        {.stream_rewound = [this](const std::string&, Sequence kept) { rewinds.push_back(kept); }});
    return node;
  }

  static void append(StoreNode& node, std::uint64_t from, std::uint64_t to) {
    for (std::uint64_t n = from; n <= to; ++n) {
      node.ask<AppendResult>(&Store::append, "s", numbered(n), AppendConditions{});
    }
  }

  // The numbers of the stream's events.
  static std::vector<std::uint64_t> numbers_in(StoreNode& node) {
    std::vector<std::uint64_t> numbers;
    for (const Event& event : node.read().events)
      numbers.push_back(number(event.publication) - 1000);
    return numbers;
  }

  // Fetches and acknowledges all of the queue's events, and returns their numbers.
  static std::vector<std::uint64_t> drain_queue(StoreNode& node) {
    std::vector<std::uint64_t> numbers;
    std::vector<Settlement> finished;
    for (const Lease& lease :
         node.ask<FetchResult>(&Store::fetch, kQueue, BatchLimit{100}, kNoon).leases) {
      numbers.push_back(number(lease.event.publication) - 1000);
      finished.push_back({lease.event.sequence});
    }
    node.ask<std::monostate>(&Store::settle, kQueue, finished);
    return numbers;
  }

  void lose_events() {
    const auto bus = loop.connect(settings);
    REQUIRE(loop.call(*bus, "STREAM.DELETE." + events_stream(prefix_of(settings, realm), "s")));
  }

  static inline const QueueName kQueue{"s", "q"};
  std::vector<Sequence> rewinds;
};

using Numbers = std::vector<std::uint64_t>;

TEST_CASE_FIXTURE(RewindRig, "a rewind is located even if the stream has grown again") {
  StoreNode& node = join_and_listen();
  append(node, 1, 3);
  server.back_up(0);
  append(node, 4, 6);
  CHECK(numbers_in(node) == Numbers{1, 2, 3, 4, 5, 6});

  // The first node is frozen, since its loop does not run.
  server.restore(0);
  StoreCluster others(server);
  others.realm = realm;
  append(others.join(), 14, 18);

  CHECK_FALSE(node.attempt<Page>(&Store::read, "s", StoreNode::all_from(7)));
  CHECK(rewinds == Numbers{3});
  CHECK(numbers_in(node) == Numbers{1, 2, 3, 14, 15, 16, 17, 18});
}

TEST_CASE_FIXTURE(RewindRig, "a queue rewinds with its stream when the log is intact") {
  StoreNode& node = join_and_listen();
  node.ask<std::optional<QueueSettings>>(&Store::open_queue, kQueue, QueueSettings{});
  append(node, 1, 3);
  CHECK(drain_queue(node) == Numbers{1, 2, 3});

  SUBCASE("under a running node") {
    lose_events();
    CHECK(node.read().retained.last == 0);
    append(node, 11, 12);
    CHECK(drain_queue(node) == Numbers{11, 12});
    CHECK(rewinds == Numbers{0});
  }
  SUBCASE("while no node runs") {
    node.store.reset();
    lose_events();
    gone.insert(node.membership.member);
    StoreNode& successor = join();
    append(successor, 11, 14);
    CHECK(drain_queue(successor) == Numbers{11, 12, 13, 14});
  }
}

TEST_CASE_FIXTURE(RewindRig, "a node that detects a rewind late does not make the queue repeat") {
  StoreNode& node = join();
  node.ask<std::optional<QueueSettings>>(&Store::open_queue, kQueue, QueueSettings{});
  append(node, 1, 3);
  CHECK(drain_queue(node) == Numbers{1, 2, 3});

  lose_events();
  StoreCluster others(server);
  others.realm = realm;
  StoreNode& other = others.join();
  append(other, 11, 12);
  CHECK(drain_queue(other) == Numbers{11, 12});
  CHECK(drain_queue(node).empty());
}

TEST_CASE_FIXTURE(RewindRig, "a node that has lost NATS is ready once it has seen its streams") {
  server.back_up(0);
  StoreNode& node = join();
  server.restore(0);
  loop.run_until([&] { return node.bus->error() || node.bus->connections() > 1; });
  loop.run_until([&] { return node.store->ready(); });
  const std::string prefix = prefix_of(settings, realm);
  CHECK(loop.call(*node.bus, "STREAM.INFO." + events_stream(prefix, "s")));
  CHECK(loop.call(*node.bus, "STREAM.INFO." + bodies_stream(prefix, "s")));
}

TEST_CASE_FIXTURE(RewindRig, "a restart that loses nothing is no rewind") {
  StoreNode& node = join_and_listen();
  append(node, 1, 3);
  CHECK(numbers_in(node) == Numbers{1, 2, 3});
  server.restart(0);
  append(node, 4, 4);
  CHECK(numbers_in(node) == Numbers{1, 2, 3, 4});
  CHECK(rewinds.empty());
}

}  // namespace
}  // namespace spillway::cluster::jetstore
