#include <random>

#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using listen::kOnOffer;
using listen::kOnProvider;
using listen::kOnRevoke;

// Accepts every offer as it reads its messages, and tracks the topics that it believes it owns.
struct SimulatedProvider {
  explicit SimulatedProvider(SimulatedNode& own_node, const Value& terms = Value::object())
      : node(own_node), client(node.join_with({kOnOffer, kOnRevoke})) {
    listener = client.call("spillway.listen.start", {"price."}, terms);
  }

  void read() {
    while (!node.frozen && !client.received_nothing()) {
      const Value message = client.next();
      if (message[0] == 50 && accepting.contains(message[1])) {
        owned[accepting[message[1]]] = message[3][0];
      } else if (message[0] == 36 && message[4][0].contains("offer")) {
        accepting[++client.last_request] = message[4][0]["topic"];
        client.send_message({48,
                             client.last_request,
                             Value::object(),
                             "spillway.listen.accept",
                             {message[4][0]["offer"]}});
      } else if (message[0] == 36) {
        owned.erase(message[4][0]["topic"].get<std::string>());
        reasons.push_back(message[4][0]["reason"]);
      }
    }
  }

  bool may_publish(const std::string& topic) {
    return client.ask(16, Value{{"acknowledge", true}}, topic)[0] == 17;
  }

  SimulatedNode& node;
  FakeClient& client;
  Value listener;
  std::map<std::uint64_t, std::string> accepting;
  std::map<std::string, std::uint64_t> owned;
  std::vector<std::string> reasons;
};

struct CrossNodeProviders : ThreeNodes {
  void run(Duration time) {
    for (Duration passed{}; passed < time; passed += 50ms) {
      advance(50ms);
      for (SimulatedProvider& provider : providers) provider.read();
    }
  }

  SimulatedProvider& provide(SimulatedNode& node) {
    providers.emplace_back(node);
    run(100ms);
    return providers.back();
  }

  std::list<SimulatedProvider> providers;
};

}  // namespace

TEST_CASE_FIXTURE(CrossNodeProviders, "topics are shared out among the listeners of all nodes") {
  for (SimulatedNode& node : nodes) provide(node);
  FakeClient& subscriber = c.join();
  for (int n = 0; n < 30; ++n) subscriber.subscribe("price." + std::to_string(n));
  run(100ms);
  for (const SimulatedProvider& provider : providers) CHECK(provider.owned.size() == 10);

  SimulatedProvider& owner = providers.back();
  const std::string topic = owner.owned.begin()->first;
  CHECK(b.join().call("spillway.listen.get", {topic})["owners"][0]["epoch"] == owner.owned[topic]);
  CHECK(owner.may_publish(topic));
  CHECK_FALSE(providers.front().may_publish(topic));
  CHECK(providers.front().may_publish("price.unwanted"));
  CHECK(c.join().call("spillway.listen.list")[0]["fenced"] == 1);
}

TEST_CASE_FIXTURE(CrossNodeProviders, "a publication waits behind its provider's accept") {
  FakeClient& subscriber = c.join_with({"price.gold"});
  SimulatedProvider provider(b);
  advance(10ms);
  const Value offer = provider.client.next_event_args()[0]["offer"];
  a.frozen = true;
  provider.client.send_message({48, 20, Value::object(), "spillway.listen.accept", {offer}});
  provider.client.publish("price.gold", {1});
  CHECK(subscriber.received_nothing());
  a.frozen = false;
  settle();
  CHECK(subscriber.next_event_args() == json("[1]"));
}

TEST_CASE_FIXTURE(CrossNodeProviders, "owners keep their topics when the leader dies") {
  SimulatedProvider& owner = provide(b);
  FakeClient& subscriber = c.join_with({kOnProvider, "price.gold"});
  run(100ms);
  CHECK(subscriber.next_event_args()[0]["provided"] == true);
  const auto before = owner.owned;

  a.frozen = true;
  owner.client.send_message(
      {48, 77, Value::object(), "spillway.listen.heartbeat", {owner.listener}});
  advance(kPastTheLease);
  CHECK(owner.client.next() == json("[50, 77, {}]"));
  run(1s);
  CHECK(owner.owned == before);
  CHECK(subscriber.received_nothing());
  subscriber.subscribe("price.iron");
  run(100ms);
  CHECK(owner.owned.size() == 2);
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "a node that is cut off revokes its providers before another takes over") {
  FakeClient& subscriber = c.join_with({"price.gold"});
  SimulatedProvider& first = provide(a);
  SimulatedProvider& second = provide(b);
  const auto epoch = first.owned.at("price.gold");
  a.cut_off();
  run(2600ms);
  CHECK(first.reasons == std::vector<std::string>{"cluster"});
  CHECK(second.owned.empty());
  CHECK(first.client.call_error("spillway.listen.rebalance") ==
        "spillway.error.cluster_unavailable");
  run(1500ms);
  CHECK(second.owned.at("price.gold") > epoch);

  a.cut_off(false);
  run(1s);
  second.client.disconnect();
  run(100ms);
  CHECK(first.may_publish("price.gold"));
  CHECK(subscriber.next()[0] == 36);
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "an owner's lease check fails permanently once its node loses the lease") {
  FakeClient& subscriber = b.join_with({"price.gold"});
  const SimulatedProvider& owner = provide(b);
  CHECK_FALSE(b.realm.cluster_hooks()->lease_check_for(subscriber.id, "price.gold"));
  const auto lease_check = b.realm.cluster_hooks()->lease_check_for(owner.client.id, "price.gold");
  run(2 * kPastTheLease);
  CHECK(lease_check());
  b.frozen = true;
  run(kPastTheLease);
  CHECK_FALSE(lease_check());
  b.frozen = false;
  run(1s);
  CHECK(owner.owned.size() == 1);
  CHECK_FALSE(lease_check());
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "a provider on a node that was frozen is fenced before it is told") {
  FakeClient& subscriber = b.join_with({"price.gold"});
  SimulatedProvider& first = provide(b);
  provide(c);
  b.frozen = true;
  run(kPastTheLease);
  CHECK(providers.back().owned.size() == 0);  // its only subscriber was on the frozen node
  CHECK_FALSE(first.may_publish("price.gold"));
  CHECK(subscriber.received_nothing());
}

TEST_CASE_FIXTURE(
    CrossNodeProviders,
    "a former owner's event that comes after its successor's is discarded, and counted") {
  FakeClient& subscriber = a.join_with({realm::kOnGap, "price.gold"});
  SimulatedProvider& first = provide(b);
  SimulatedProvider& second = provide(c);
  // The link is cut, so the end of the provider's session arrives through the log first.
  b.bus_is_cut = true;
  first.client.publish("price.gold", {"old"});
  first.client.disconnect();
  run(1s);
  second.client.publish("price.gold", {"new"});
  run(1s);
  b.bus_is_cut = false;
  run(1s);
  CHECK(subscriber.next_event_args() == json(R"(["new"])"));
  CHECK(subscriber.next_event_args()[0]["dropped"] == 1);
  CHECK(subscriber.received_nothing());
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "the gap notice for a discarded event comes before the next event") {
  FakeClient& subscriber = a.join_with({realm::kOnGap, "price.gold"});
  FakeClient& bystander = b.join();
  SimulatedProvider& first = provide(b);
  SimulatedProvider& second = provide(c);
  // Both of this node's events will be sent again, in one packet.
  b.bus_is_cut = true;
  first.client.publish("price.gold", {"old"});
  bystander.publish("price.gold", {"next"});
  first.client.disconnect();
  run(1s);
  second.client.publish("price.gold", {"new"});
  b.bus_is_cut = false;
  run(1s);
  CHECK(subscriber.next_event_args() == json(R"(["new"])"));
  CHECK(subscriber.next_event_args()[0]["dropped"] == 1);
  CHECK(subscriber.next_event_args() == json(R"(["next"])"));
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "a drain hands over to another node, and returns after the revocation") {
  FakeClient& subscriber = a.join_with({kOnProvider, "price.gold"});
  SimulatedProvider& first = provide(b);
  SimulatedProvider& second = provide(c);
  first.client.send_message(
      {48, 30, Value::object(), "spillway.listen.stop", {first.listener, true}});
  advance(10ms);
  second.read();
  advance(10ms);
  CHECK(first.client.next_event_args()[0]["reason"] == Value("drain"));
  CHECK(first.client.next() == json("[50, 30, {}]"));
  CHECK(second.owned.size() == 1);
  CHECK(subscriber.inbox.size() == 1);
}

TEST_CASE_FIXTURE(CrossNodeProviders,
                  "a deleted topic stays deleted under a new leader, until somebody subscribes") {
  FakeClient& subscriber = c.join_with({kOnProvider, "price.gold"});
  SimulatedProvider& provider = provide(b);
  subscriber.inbox.clear();
  a.join().call("spillway.listen.delete", {"price.gold"});
  CHECK(subscriber.next_event_args()[0]["deleted"] == true);
  a.frozen = true;
  run(kPastTheLease);
  CHECK(provider.reasons == std::vector<std::string>{"deleted"});
  CHECK(provider.owned.empty());
  subscriber.subscribe("price.gold");
  run(100ms);
  CHECK(provider.owned.size() == 1);
}

TEST_CASE_FIXTURE(ThreeNodes, "a deletion is forgotten when its subscribers die with the leader") {
  const cluster::ClusterState& state = b.node.membership().state();
  a.join_with({"price.gold"});
  b.join().call("spillway.listen.delete", {"price.gold"});
  CHECK(state.all<cluster::DeletedTopic>().size() == 1);
  a.frozen = true;
  advance(2 * kPastTheLease);
  CHECK(state.all<cluster::DeletedTopic>().empty());
}

TEST_CASE("whatever fails, no topic has two owners, and each has one in the end") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    std::mt19937 chance(seed);
    CrossNodeProviders world;
    for (SimulatedNode& node : world.nodes) {
      world.provide(node);
      FakeClient& subscriber = node.join();
      for (int n = 0; n < 6; ++n) subscriber.subscribe("price." + std::to_string(n));
    }
    for (int fault = 0; fault < 12; ++fault) {
      SimulatedNode& victim = *std::next(world.nodes.begin(), static_cast<int>(chance() % 3));
      const auto kind = chance() % 6;
      victim.frozen = kind == 0;
      victim.bus_is_cut = kind == 1 || kind == 2;
      victim.log_is_cut = kind == 2 || kind == 3;
      for (auto steps = chance() % 90; steps > 0; --steps) {
        world.run(50ms);
        std::set<std::string> owned;
        for (const SimulatedProvider& provider : world.providers) {
          if (provider.node.frozen) continue;
          for (const auto& ownership : provider.owned)
            REQUIRE(owned.insert(ownership.first).second);
        }
      }
    }
    for (SimulatedNode& node : world.nodes) {
      node.cut_off(false);
      node.frozen = false;
    }
    world.run(13s);
    world.check_agreement();
    std::size_t owned = 0;
    for (const SimulatedProvider& provider : world.providers) owned += provider.owned.size();
    CHECK(owned == 6);
  }
}

}  // namespace spillway::test
