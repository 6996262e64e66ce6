// The procedures of queues and schedules, in three realms that share one store.
#include "cluster/store/rig.hpp"
#include "streams/service.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::cluster::jetstore {
namespace {

using namespace std::chrono_literals;

struct ServedRealm : test::RealmFixture {
  explicit ServedRealm(StoreNode& on) : node(on) {
    client.subscribe("spillway.queue.on_message");
    client.subscribe("ring");
  }
  ServedRealm(const ServedRealm&) = delete;
  ServedRealm& operator=(const ServedRealm&) = delete;
  ~ServedRealm() { node.store.reset(); }

  StoreNode& node;
  streams::Service service{
      realm, *node.store, {{{"s", "job"}}}, [this] {
        return kNoon + std::chrono::floor<Time::duration>(clock.now().time_since_epoch());
      }};
  test::FakeClient& client = join();
  test::FakeClient& caller = join();
};

struct ThreeRealms : StoreCluster {
  ThreeRealms() {
    until([&] { return a.node.store->ready() && b.node.store->ready() && c.node.store->ready(); });
  }

  // The realms' clocks move a little with each turn.
  void until(const std::function<bool()>& condition) {
    loop.run_until([&] {
      for (ServedRealm* realm : {&a, &b, &c}) realm->clock.advance(1ms);
      return condition();
    });
  }
  // The result, or the URI of the error.
  Value call(test::FakeClient& caller, const std::string& name, const Value& args,
             const Value& kwargs = Value::object()) {
    caller.send_message(
        {48, ++caller.last_request, Value::object(), "spillway." + name, args, kwargs});
    until([&] { return !caller.received_nothing(); });
    Value answer = caller.next();
    return answer[0] == 8 ? answer[4] : answer[3][0];
  }
  Value next_message(ServedRealm& realm) {
    until([&] { return !realm.client.received_nothing(); });
    return realm.client.next_event_args()[0];
  }

  ServedRealm a{start()};
  ServedRealm b{start()};
  ServedRealm c{start()};
};

TEST_CASE_FIXTURE(ThreeRealms, "a schedule fires once, on whichever node leads") {
  elect(a.node);
  for (int n = 0; n < 30; ++n) {
    if (n == 15) {
      a.node.membership.leader_term = 0;
      elect(b.node);
    }
    call((n % 2 == 0 ? b : c).caller, "schedule.publish", {"ring", {n}}, {{"delay_ms", 10}});
  }
  // This schedule fires, and is stored, after all the others.
  call(c.caller, "schedule.publish", Value::array({"job"}), {{"delay_ms", 10}});
  CHECK(call(c.caller, "stream.read", Value::array({"s"}),
             {{"min_sequence", 1}, {"wait_ms", 3'000'000}})["events"]
            .size() == 1);
  std::multiset<int> rung;
  for (ServedRealm* realm : {&a, &b, &c}) {
    while (!realm->client.received_nothing()) rung.insert(next_message(*realm).get<int>());
  }
  CHECK(rung.size() == 30);
  CHECK(std::set(rung.begin(), rung.end()).size() == 30);
}

TEST_CASE_FIXTURE(ThreeRealms, "a position is refused only once the stream has been asked") {
  // The three nodes are frozen meanwhile, so none knows of the event when the calls arrive.
  StoreCluster others;
  others.realm = realm;
  others.start().ask<AppendResult>(&Store::append, "s", numbered(1), AppendConditions{});

  const Value stream = Value::array({"s"});
  CHECK(call(a.caller, "stream.read", stream, {{"after", 1}}).contains("events"));
  CHECK(call(a.caller, "stream.read", stream, {{"after", 2}}) == "spillway.error.behind");
}

TEST_CASE_FIXTURE(ThreeRealms, "a queue's work goes to members elsewhere, until it is deleted") {
  const Value queue = Value::array({"s", "q"});
  for (ServedRealm* realm : {&a, &b})
    call(realm->client, "queue.join", queue, {{"max_in_flight", 1}, {"ack_timeout_ms", 3'000'000}});
  for (int n = 0; n < 2; ++n) call(c.caller, "stream.append", Value::array({"job"}));
  const Value abandoned = next_message(a);
  const Value finished = next_message(b);
  CHECK(abandoned["sequence"] != finished["sequence"]);
  call(b.client, "queue.ack", Value::array({finished["delivery"]}));

  expel(a.node);
  const Value again = next_message(b);
  CHECK(again["sequence"] == abandoned["sequence"]);
  CHECK(again["attempt"] == 2);

  CHECK(call(c.caller, "queue.delete", queue) == true);
  CHECK(call(b.caller, "queue.stats", queue) == "spillway.error.no_such_queue");
  until([&] {
    b.client.send_message({48,
                           ++b.client.last_request,
                           Value::object(),
                           "spillway.queue.touch",
                           {again["delivery"]}});
    return b.client.next()[0] == 8;
  });
  CHECK(call(b.client, "queue.leave", queue) == false);
}

}  // namespace
}  // namespace spillway::cluster::jetstore
