// A client may come back to any node. ResumingClient checks each history.
#include "cluster/simulation.hpp"
#include "support/resuming_client.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

// Three nodes with a publisher each, and clients that move between them.
class MovingClients : public Simulation {
 public:
  MovingClients(unsigned seed, bool is_lossless) : random(seed) {
    lease = 1s;
    for (int count = 0; count < 3; ++count) start_node();
    for (const bool gives_resume_after : {false, true}) {
      clients.push_back({published,
                         {.id = "an id of sixteen bytes " + std::to_string(clients.size()),
                          .gives_resume_after = gives_resume_after,
                          .renews_in_time = is_lossless,
                          .notices_are_in_place = false}});
      connect(clients.back(), 0);
      catch_up(clients.back());
    }
  }

  std::size_t below(std::size_t end) { return random() % end; }

  // Each node takes turns at random, so that events, log entries and markers pass each other.
  void publish_amid_work(int turns) {
    for (; turns > 0; --turns) {
      const Live& at = live[below(live.size())];
      if (below(3) != 0) {
        at.node->step();
      } else if (!at.publisher->close_request) {
        const auto [topic, args] = published.next(at.number, random());
        at.publisher->publish(topic, args);
      }
    }
  }

  void connect(ResumingClient& client, std::size_t where) {
    SimulatedNode& node = *live[where].node;
    client.connect(node.clients.emplace_back(
                       node.realm, policy::PeerInfo{"websocket", "test", Serializer::json}),
                   node.realm, random);
  }

  void catch_up(ResumingClient& client) {
    for (Duration waited{}; !client.has_all_subscriptions(); waited += 10ms) {
      REQUIRE(waited < 30s);
      client.read(100);
      for (int count = 0; count < 4; ++count) client.subscribe_next();
      advance(10ms);
    }
    do {
      settle();
    } while (client.read(100));
  }

  // Returns whether the node had handed everything over.
  bool stop_node(std::size_t where) {
    SimulatedNode& node = *live[where].node;
    node.realm.shut_down();
    leave_node(node);
    for (int round = 0; round < 100 && node.node.is_handing_over(); ++round) {
      publish_amid_work(10);
      advance(10ms);
    }
    const bool is_empty = node.resumable_clients.keys().empty();
    node.node.leave();
    kill_node(where);
    return is_empty;
  }

  void kill_node(std::size_t where) {
    live[where].node->frozen = true;
    live[where].node->cut_off();
    leave_node(*live[where].node);
    live.erase(live.begin() + static_cast<std::ptrdiff_t>(where));
  }

  void start_node() {
    SimulatedNode& node = add("node" + std::to_string(nodes.size()));
    FakeClient& publisher = node.join();
    publisher.settle = nullptr;
    published.topics[nodes.size()];
    live.push_back({&node, &publisher, nodes.size()});
  }

  void check_histories() {
    for (ResumingClient& client : clients) {
      if (client.connection() == nullptr) connect(client, below(live.size()));
      catch_up(client);
      client.check_nothing_is_missing();
    }
  }

  struct Live {
    SimulatedNode* node;
    FakeClient* publisher;
    std::size_t number;
  };

  std::mt19937 random;
  Publications published;
  std::vector<Live> live;
  std::deque<ResumingClient> clients;

 private:
  void leave_node(const SimulatedNode& node) {
    for (ResumingClient& client : clients) {
      const auto is_its = [&](const FakeClient& one) { return &one == client.connection(); };
      if (std::ranges::any_of(node.clients, is_its)) client.abandon();
    }
  }
};

FakeClient& log_in_again(Simulation& world, SimulatedNode& node) {
  FakeClient& client = node.clients.emplace_back(
      node.realm, policy::PeerInfo{"websocket", "test", Serializer::json});
  client.settle = [&world] { world.settle(); };
  client.send_json(
      R"([1, "realm1", {"roles": {}, "authextra": {"resume": "an id of sixteen bytes"}}])");
  for (int waits = 0; waits < 100 && client.received_nothing(); ++waits) world.advance(100ms);
  client.welcome = client.next();
  return client;
}

std::string first_notice(FakeClient& client) {
  client.subscribe(std::string(realm::kOnGap));
  return client.received_nothing() ? "none" : client.next_event_args()[0]["reason"];
}

}  // namespace

TEST_CASE(
    "clients that move at random, through rolling restarts, miss nothing and are told nothing") {
  std::size_t delivered = 0;
  for (unsigned seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    MovingClients world(seed, true);
    for (int step = 0; step < 12; ++step) {
      ResumingClient& client = world.clients[world.below(2)];
      world.publish_amid_work(10);
      client.read(world.below(10), world.below(2) == 0);
      if (world.below(2) == 0) client.cut();
      if (world.below(6) == 0) {
        REQUIRE(world.stop_node(world.below(3)));
        world.start_node();
      }
      world.connect(client, world.below(3));
      world.publish_amid_work(30);
      if (world.below(2) == 0) world.catch_up(client);
    }
    world.check_histories();
    for (const ResumingClient& client : world.clients) {
      CHECK(client.notices.empty());
      delivered += client.delivered;
    }
  }
  CHECK(delivered > 5000);
}

TEST_CASE("when a node dies at any point of a move, what is lost is reported") {
  std::size_t told = 0;
  for (unsigned seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    MovingClients world(seed, false);
    world.publish_amid_work(20);
    world.connect(world.clients[0], 1);
    world.publish_amid_work(static_cast<int>(world.below(40)));
    world.kill_node(world.below(3));
    world.publish_amid_work(20);
    world.advance(2s);
    world.check_histories();
    told += world.clients[0].notices["restart"];
  }
  CHECK(told > 0);
}

TEST_CASE("a node that was frozen or cut off never replays events older than the client has") {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    MovingClients world(seed, false);
    ResumingClient& client = world.clients[seed % 2];
    SimulatedNode& absent = *world.live[0].node;
    const auto publish_elsewhere = [&] {
      for (std::size_t topic = 0; topic < 3; ++topic) {
        const auto [uri, args] = world.published.next(world.live[1].number, topic);
        world.live[1].publisher->publish(uri, args);
      }
      world.settle();
    };
    if (world.below(2) == 0) client.cut();
    publish_elsewhere();
    absent.cut_off();
    world.connect(client, 1);
    world.catch_up(client);
    publish_elsewhere();
    world.catch_up(client);
    client.cut();
    if (world.below(2) == 0) absent.cut_off(false);
    world.advance(1s);
    world.connect(client, 0);
    world.catch_up(client);
    absent.cut_off(false);
    world.advance(2s);
    world.connect(client, 2);
    world.catch_up(client);
    client.check_nothing_is_missing();
    CHECK(client.notices["restart"] > 0);
  }
}

TEST_CASE_FIXTURE(ThreeNodes, "a parked client is no session on any node, and each node lists it") {
  FakeClient& client = log_in_again(*this, a);
  const auto subscription = client.subscribe("news");
  client.disconnect();
  b.join().publish("news", {1});
  FakeClient& admin = c.join();
  CHECK(admin.call("wamp.session.count") == 2);
  CHECK(admin.call("wamp.subscription.count_subscribers", {subscription}) == 0);
  CHECK(admin.call("spillway.session.parked").at(0)["queued_events"] == 1);
  check_agreement();

  admin.call("wamp.session.kill_all");
  CHECK(admin.call("spillway.session.parked").empty());
  CHECK(first_notice(log_in_again(*this, b)) == "expired");
}

TEST_CASE_FIXTURE(ThreeNodes, "a node that joins later knows of an expiry, and of a death") {
  a.resumable_clients.reconfigure({.window = 1s});
  std::string expected = "expired";
  SUBCASE("an expiry") { log_in_again(*this, a).disconnect(); }
  SUBCASE("a death") {
    a.frozen = true;
    expected = "restart";
  }
  SUBCASE("neither") { expected = "none"; }
  advance(kPastTheLease);
  CHECK(first_notice(log_in_again(*this, add("d"))) == expected);
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "two states of one client, made during a partition, end in a notice") {
  log_in_again(*this, a).disconnect();
  b.cut_off();
  advance(kPastTheLease);
  FakeClient& during = log_in_again(*this, b);
  CHECK(first_notice(during) == "restart");
  during.disconnect();
  b.cut_off(false);
  advance(kPastTheLease);

  FakeClient& later = log_in_again(*this, c);
  CHECK(later.welcome[2]["authextra"]["resumed"] == false);
  CHECK(first_notice(later) == "restart");
  CHECK(a.resumable_clients.keys().empty());
  CHECK(b.resumable_clients.keys().empty());
}

TEST_CASE_FIXTURE(ThreeNodes, "a login waits for a node that is still joining, and then resumes") {
  log_in_again(*this, a).disconnect();
  SimulatedNode& starting = nodes.emplace_back(*this, cluster::Settings{.node = "d"}, 1 << 20);
  FakeClient& client = log_in_again(*this, starting);
  CHECK(client.welcome[2]["authextra"]["resumed"] == true);
  CHECK(first_notice(client) == "none");
}

TEST_CASE_FIXTURE(ThreeNodes, "the testament of a parked client is published if its node dies") {
  FakeClient& watcher = c.join_with({"will"});
  FakeClient& client = log_in_again(*this, a);
  client.call("wamp.session.add_testament", {"will", {"gone"}});
  client.disconnect();
  log_in_again(*this, b).disconnect();
  CHECK(watcher.received_nothing());
  b.frozen = true;
  advance(kPastTheLease);
  CHECK(watcher.next_event_args() == Value::array({"gone"}));
  CHECK(watcher.received_nothing());
}

}  // namespace spillway::test
