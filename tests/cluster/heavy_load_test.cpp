// No amount of data costs a node its lease, and only the clients that cause it are slowed.
#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using cluster::ProposalThrottle;

constexpr std::size_t kKibibyte = 1024;
constexpr std::size_t kMaxInFlight = 128 * kKibibyte;

struct LoadedNodes : ThreeNodes {
  LoadedNodes() { a.settings.max_in_flight = kMaxInFlight; }

  // It skips JSON, which would take most of the test's time.
  void retain(FakeClient& client, std::size_t size) {
    const std::string topic = "big." + std::to_string(++retained);
    const auto payload = wamp::OwnedPayload::from(Value::array({std::string(size, 'x')})).value();
    wamp::Message message =
        wamp::Publish{RequestId{++client.last_request}, {{"retain", true}}, topic, payload.view()};
    a.realm.receive(client.id, message);
  }

  // Lets time pass in small steps, in each of which every node must hold its lease.
  void run(Duration time, const std::function<void()>& each_step = {}) {
    for (const Instant end = clock.now() + time; clock.now() < end; advance(10ms)) {
      if (each_step) each_step();
      for (SimulatedNode& node : nodes) {
        REQUIRE((node.frozen || node.node.membership().holds_lease()));
      }
    }
  }
  void flood(FakeClient& client, Duration time, std::size_t size) {
    run(time, [&] {
      if (!client.paused) retain(client, size);
    });
  }
  std::size_t queued() const { return a.node.membership().log().unsettled_bytes(); }
  static std::size_t retained_on(const SimulatedNode& node) {
    return node.node.membership().state().all<cluster::RetainedRecord>().size();
  }

  std::size_t retained = 0;
  FakeClient& flooder = a.join();
  FakeClient& bystander = a.join();
};

TEST_CASE_FIXTURE(LoadedNodes, "a lease is renewed while several leases' worth of changes wait") {
  a.store_rate = kKibibyte;
  SUBCASE("retained events") {
    for (int i = 0; i < 100; ++i) retain(flooder, 10 * kKibibyte);
  }
  SUBCASE("testaments") {
    for (int i = 0; i < 100; ++i) {
      flooder.send_message({48,
                            ++flooder.last_request,
                            Value::object(),
                            "wamp.session.add_testament",
                            {"will", {std::string(8 * kKibibyte, 'x')}, Value::object()}});
    }
  }
  SUBCASE("subscriptions") {
    a.store_rate = 16;
    for (int i = 0; i < 200; ++i) {
      flooder.send_message({32, ++flooder.last_request, Value::object(), "t" + std::to_string(i)});
    }
  }
  run(2 * lease);
  CHECK(queued() > 0);
  a.store_rate = 0;
  run(1s);
  check_agreement();
}

TEST_CASE_FIXTURE(LoadedNodes, "a dead node is expelled on time while changes wait") {
  const auto member = c.node.membership().self();
  b.frozen = c.frozen = true;
  a.store_rate = kKibibyte;
  for (int i = 0; i < 100; ++i) retain(flooder, 10 * kKibibyte);
  run(kPastTheLease);
  CHECK(a.node.membership().is_gone(member));
  CHECK(queued() > 0);
}

TEST_CASE_FIXTURE(LoadedNodes, "a client that outruns the log is paused, and loses nothing") {
  constexpr std::size_t kSize = 6 * kKibibyte;
  a.store_rate = kSize / 4;
  run(2s, [&] {
    if (!flooder.paused) retain(flooder, kSize);
    REQUIRE(queued() <= kMaxInFlight + 2 * kSize);
  });
  CHECK(a.node.throttle().pauses() > 0);

  while (!flooder.paused) retain(flooder, kSize);
  retain(bystander, 100);
  CHECK_FALSE(bystander.paused);
  run(2s);
  CHECK_FALSE(flooder.paused);
  CHECK(retained_on(c) == retained);
}

TEST_CASE_FIXTURE(LoadedNodes, "many small changes pause their client too") {
  a.log_is_cut = true;
  std::size_t sent = 0;
  for (; !flooder.paused && sent < 10'000; ++sent) retain(flooder, 1);
  CHECK(sent <= kMaxInFlight / ProposalThrottle::kCostPerChange);
}

TEST_CASE_FIXTURE(LoadedNodes, "a node that applies the log slowly keeps its lease") {
  constexpr std::size_t kSize = 6 * kKibibyte;
  c.apply_rate = kSize / 5;
  flood(flooder, 2 * lease, kSize);
  CHECK(retained > 100);
  run(2s);
  check_agreement();
}

TEST_CASE_FIXTURE(LoadedNodes, "paused clients are resumed in turn, and the queue stays short") {
  constexpr std::size_t kSize = 32 * kKibibyte;
  std::vector<FakeClient*> flooders(12);
  for (FakeClient*& client : flooders) client = &a.join();
  a.store_rate = kSize / 2;
  const auto send = [&] {
    for (FakeClient* client : flooders) {
      if (!client->paused) retain(*client, kSize);
    }
  };
  run(300ms, send);
  run(500ms, [&] {
    send();
    REQUIRE(queued() <= kMaxInFlight + 4 * kSize);
  });
  for (const FakeClient* client : flooders) CHECK(client->last_request > 1);
}

TEST_CASE_FIXTURE(LoadedNodes, "a pause ends when the node that it waits for cannot be reached") {
  SUBCASE("another node") { c.frozen = true; }
  SUBCASE("the log") { a.cut_off(); }
  retain(flooder, kMaxInFlight);
  advance(1s);
  CHECK(flooder.paused);
  advance(kPastTheLease);
  CHECK_FALSE(flooder.paused);
}

TEST_CASE_FIXTURE(LoadedNodes, "past the total bound, changes with a payload are refused") {
  a.settings.max_unsettled = kKibibyte * kKibibyte;
  a.log_is_cut = true;
  retain(flooder, a.settings.max_unsettled);
  const Value refusal = bystander.ask(16, Value{{"retain", true}, {"acknowledge", true}}, "t");
  CHECK(refusal[4] == "spillway.error.limit_exceeded");
  CHECK(refusal[5][0].get<std::string>().find("1 MiB") != std::string::npos);
  CHECK(
      bystander.call_error("wamp.session.add_testament", {"t", Value::array(), Value::object()}) ==
      "spillway.error.limit_exceeded");
  CHECK(bystander.ask(16, Value{{"acknowledge", true}}, "t")[0] == 17);

  a.log_is_cut = false;
  run(20ms);
  CHECK_FALSE(flooder.paused);
  CHECK_FALSE(bystander.paused);
  CHECK(bystander.ask(16, Value{{"retain", true}, {"acknowledge", true}}, "t")[0] == 17);
}

TEST_CASE_FIXTURE(ThreeNodes, "a stopping node does not lead, even if its renewal comes late") {
  a.urgent_is_cut = true;
  b.frozen = c.frozen = true;
  advance(lease / 6);
  a.node.membership().resign();
  settle();
  REQUIRE(a.node.membership().state().find(cluster::Leader{}) == nullptr);
  a.urgent_is_cut = false;
  settle();
  CHECK(a.node.membership().state().find(cluster::Leader{}) == nullptr);
}

// Each event costs time on the clock, as if it had many subscribers.
struct CostlyClient : FakeClient {
  CostlyClient(SimulatedNode& node, ManualClock& own_clock)
      : FakeClient(node.realm, {"websocket", "test", Serializer::json}), clock(own_clock) {}
  void send(const FrameRef& frame) override {
    FakeClient::send(frame);
    if (frame->kind() == FrameKind::event) clock.advance(20ms);
  }

  ManualClock& clock;
};

TEST_CASE_FIXTURE(ThreeNodes, "a node renews its lease amid a link's worth of costly events") {
  CostlyClient subscriber(b, clock);
  subscriber.settle = [this] { settle(); };
  subscriber.send_json(R"([1, "realm1", {"roles": {"subscriber": {}}}])");
  subscriber.next();
  subscriber.subscribe("news");
  FakeClient& publisher = a.join();
  publisher.settle = nullptr;
  const auto period = b.node.membership().lease_period();
  constexpr int kEvents = 400;
  for (int i = 0; i < kEvents; ++i) publisher.publish("news", {i, std::string(kKibibyte, 'x')});
  advance(1s);
  CHECK(b.node.membership().lease_period() == period);
  for (int i = 0; i < kEvents; ++i) REQUIRE(subscriber.next_event_args()[0] == i);
  subscriber.disconnect();
}

TEST_CASE("a snapshot holds the state of its own time, however late it is read") {
  using namespace cluster;
  ClusterState::Watcher nobody;
  ClusterState state(nobody);
  const MemberId self{1};
  Position position = 0;
  const auto apply = [&](StateEntry::Verb verb, Record record) {
    state.apply({.verb = verb, .record = std::move(record), .author = self}, ++position);
  };
  apply(StateEntry::Verb::add, Member{.node = "a"});
  apply(StateEntry::Verb::add, SessionRecord{.session = SessionId{5}, .authextra = "before"});
  apply(StateEntry::Verb::add, RetainedRecord{.topic = "t"});
  const std::string at_once = state.snapshot().join();
  const SnapshotParts late = state.snapshot();

  apply(StateEntry::Verb::update,
        SessionRecord{.session = SessionId{5}, .authextra = "much later"});
  apply(StateEntry::Verb::remove, RetainedRecord{.topic = "t"});
  CHECK(late.join() == at_once);
  CHECK(late.size == at_once.size());
  CHECK(late.next().empty());
  const SnapshotParts changed = state.snapshot();
  const std::string bytes = changed.join();
  CHECK(changed.size == bytes.size());
  CHECK(bytes.find("much later") != std::string::npos);
}

}  // namespace
}  // namespace spillway::test
