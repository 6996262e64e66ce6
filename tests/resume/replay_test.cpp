// What a client that comes back is sent, and in which order.
#include "resume/rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

// A resumable client with the subscriptions a, b and on_gap, and a publisher.
struct Subscribed : ResumeRig {
  Subscribed() {
    subscribe_to_gaps(first);
    first.subscribe("a");
    first.subscribe("b");
  }

  FakeClient& come_back(const Value& extra = Value::object()) {
    FakeClient& client = resumable(extra);
    subscribe_to_gaps(client);
    for (const char* topic : {"a", "b"}) {
      client.send_message({32, ++client.last_request, Value::object(), topic});
      // A notice that was waiting for on_gap is ahead of the replies.
      std::erase_if(client.inbox,
                    [](const FrameRef& frame) { return frame->bytes().starts_with("[33,"); });
    }
    return client;
  }

  FakeClient& publisher = login({});
  FakeClient& first = resumable();
};

}  // namespace

TEST_CASE_FIXTURE(Subscribed, "what no checkpoint has confirmed is sent again, under the same id") {
  CHECK_FALSE(has_resumed(first));
  publisher.publish("a", {"confirmed"});
  CHECK(read(first) == Seen{"confirmed"});
  publisher.publish("b", {"unconfirmed"});
  CHECK(read(first) == Seen{"unconfirmed"});
  first.disconnect();
  publisher.publish("a", {"while away"});

  FakeClient& second = come_back();
  CHECK(has_resumed(second));
  CHECK(read(second) == Seen{"unconfirmed", "while away"});
  CHECK(ids[2] == ids[1]);
  CHECK(totals.dropped[static_cast<std::size_t>(policy::DropReason::session_ended)] == 0);
}

TEST_CASE_FIXTURE(Subscribed, "checkpoints follow events, once a second or every 256 KiB") {
  const auto checkpoints = [&] {
    const auto count = std::ranges::count(first.inbox, FrameKind::checkpoint,
                                          [](const FrameRef& frame) { return frame->kind(); });
    read(first);
    return count;
  };
  advance(1min);
  CHECK(checkpoints() == 0);
  for (int step = 0; step < 30; ++step) {
    publisher.publish("a", {"small"});
    advance(100ms);
  }
  CHECK(checkpoints() == 4);
  for (int step = 0; step < 16; ++step) publisher.publish("a", {std::string(64 << 10, 'x')});
  CHECK(checkpoints() == 4);
}

TEST_CASE_FIXTURE(Subscribed, "an answer to a checkpoint that was never sent confirms nothing") {
  publisher.publish("a", {"one"});
  const auto number = policy::checkpoint_in(first.inbox.back()->bytes()).value();
  for (const std::uint64_t wrong : {std::uint64_t{0}, number - 1, number + 1, ~std::uint64_t{0}}) {
    realm.on_confirmed(first.id, wrong);
  }
  CHECK(read(come_back()) == Seen{"one"});
}

TEST_CASE_FIXTURE(Subscribed,
                  "resume_after skips what was handled, and an unknown one is reported") {
  for (const char* name : {"one", "two", "three"}) publisher.publish("a", {name});
  read(first, false);
  CHECK(read(come_back({{"resume_after", ids[1]}}), false) == Seen{"three"});
  CHECK(read(come_back({{"resume_after", ids[1]}}), false) == Seen{"three"});
  CHECK(read(come_back({{"resume_after", 12345}})) == Seen{"unknown_position null null", "three"});
}

TEST_CASE_FIXTURE(Subscribed, "a new connection replaces one that still looks alive") {
  publisher.publish("a", {"into a dead socket"});
  FakeClient& second = come_back();
  CHECK(first.close_request.value().reason == "spillway.close.replaced");
  CHECK_FALSE(first.close_request.value().omits_message);
  CHECK(read(second) == Seen{"into a dead socket"});
  first.disconnect();
  publisher.publish("a", {"next"});
  CHECK(read(second) == Seen{"next"});
}

TEST_CASE_FIXTURE(Subscribed, "replay waits for every subscription, with newer events behind it") {
  first.disconnect();
  publisher.publish("b", {"b1"});
  publisher.publish("a", {"a2"});
  FakeClient& second = resumable();
  subscribe_to_gaps(second);
  advance(1900ms);
  second.subscribe("a");
  second.subscribe("new");
  publisher.publish("new", {"n3"});
  advance(1900ms);
  CHECK(second.call("wamp.session.count") == 2);
  CHECK(second.received_nothing());
  second.subscribe("b");
  CHECK(read(second) == Seen{"b1", "a2", "n3"});
}

TEST_CASE_FIXTURE(Subscribed,
                  "a subscription that is renewed late is replayed, or dropped with a notice") {
  first.disconnect();
  publisher.publish("b", {"b1"});
  publisher.publish("a", {"a2"});
  FakeClient& second = resumable();
  subscribe_to_gaps(second);
  second.subscribe("a");
  advance(2s);
  CHECK(read(second) == Seen{"a2"});
  publisher.publish("b", {"b3"});
  advance(119s);
  CHECK(read(second).empty());

  SUBCASE("within the window") {
    second.subscribe("b");
    publisher.publish("b", {"b4"});
    CHECK(read(second) == Seen{"b1", "b3", "b4"});
  }
  SUBCASE("past it") {
    advance(1s);
    CHECK(read(second) == Seen{R"(not_resubscribed "b" null)"});
    CHECK(realm.broker().find(wamp::Match::exact, "b") == nullptr);
  }
  CHECK(realm.parked_sessions().empty());
}

TEST_CASE_FIXTURE(Subscribed, "a parked backlog is under its policy, and the notice is exact") {
  first.call("spillway.session.set_policy", {"drop_oldest", 2});
  CHECK(first.slow_client.policy == Policy::disconnect);  // the connection itself drops nothing
  first.disconnect();
  for (const char* name : {"1", "2", "3", "4", "5"}) publisher.publish("a", {name});
  const Value parked = publisher.call("spillway.session.parked");
  CHECK(parked.at(0)["queued_events"] == 2);
  CHECK(parked.at(0)["dropped"] == 3);
  CHECK(read(come_back()) == Seen{R"(drop_oldest "a" 3)", "4", "5"});
}

TEST_CASE_FIXTURE(Subscribed, "events wait in the session's queue while its connection is behind") {
  first.call("spillway.session.set_policy", {"drop_oldest", 1});
  first.stalled = true;
  realm.on_backlog(first.id);
  for (const char* name : {"1", "2", "3"}) publisher.publish("a", {name});
  const Value backlog = publisher.call("spillway.session.backlog", {first.id});
  CHECK(backlog["queued_events"] == 1);
  CHECK(backlog["dropped"] == 2);
  CHECK(backlog["enqueued"] == 3);
  CHECK(realm.find(first.id)->is_slow());
  first.catch_up();
  CHECK(read(first) == Seen{R"(drop_oldest "a" 2)", "3"});
  CHECK_FALSE(realm.find(first.id)->is_slow());
}

TEST_CASE_FIXTURE(Subscribed, "no event comes after UNSUBSCRIBED, though it was queued before") {
  first.stalled = true;
  realm.on_backlog(first.id);
  publisher.publish("a", {"unwanted"});
  publisher.publish("b", {"wanted"});
  CHECK(first.ask(34, realm.broker().find(wamp::Match::exact, "a")->id)[0] == 35);
  first.catch_up();
  CHECK(read(first) == Seen{"wanted"});
}

TEST_CASE_FIXTURE(Subscribed, "a private topic's events are never replayed") {
  first.subscribe(std::string(realm::kOnRevoked));
  realm.broker().publish_meta_to(*realm.find(first.id), realm::kOnRevoked, Value::array({"old"}));
  first.disconnect();
  CHECK(realm.broker().find(wamp::Match::exact, realm::kOnRevoked) == nullptr);
  CHECK(read(come_back()).empty());
}

TEST_CASE_FIXTURE(Subscribed,
                  "a parked client is left out of its own and of excluding publications") {
  first.call("wamp.session.add_testament", {"a", {"gone"}}, {{"scope", "detached"}});
  first.disconnect();
  publisher.publish("a", {"excluded"}, {{"exclude", {first.id}}});
  publisher.publish("a", {"eligible"}, {{"eligible", {first.id}}});
  CHECK(read(come_back()) == Seen{"eligible"});
}

TEST_CASE_FIXTURE(Subscribed, "a client that comes back with a smaller size limit is told") {
  first.disconnect();
  publisher.publish("a", {std::string(600, 'x')});
  FakeClient& small = connect({"rawsocket", "test", Serializer::json, 512});
  small.send_message({1, "realm1", {{"roles", Value::object()}, {"authextra", {{"resume", kId}}}}});
  small.welcome = small.next();
  CHECK(has_resumed(small));
  subscribe_to_gaps(small);
  small.subscribe("b");
  small.subscribe("a");
  CHECK(read(small) == Seen{R"(too_large "a" 1)"});
}

}  // namespace spillway::test
