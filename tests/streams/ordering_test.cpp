// A stream that does not answer delays only its own requests, and keeps the order that is promised.
#include "streams/rig.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

struct HeldBack : StreamsRig {
  HeldBack() {
    store->flush();
    store->held_stream = "few";
    publish("few", 1);
  }
  // The results of the calls that have been answered, by request id.
  static Value results(FakeClient& caller) {
    Value all = Value::array();
    while (!caller.received_nothing()) {
      const Value message = caller.next();
      if (message[0] != 36) all.push_back(message[0] == 8 ? message[4] : message[3][0]);
    }
    return all;
  }

  FakeClient& other = client();
};

TEST_CASE_FIXTURE(HeldBack, "calls about another stream are answered, even the same session's") {
  send(other, "stream.follow", {"few"});
  send(other, "stream.unfollow", {"few"});
  send(other, "queue.join", {"few", "q"});
  send(other, "queue.leave", {"few", "q"});
  CHECK(call(other, "stream.follow", R"(["orders"])").is_object());
  CHECK(call(other, "stream.unfollow", R"(["orders"])") == true);
  CHECK(call(other, "queue.join", R"(["orders", "q"])").is_object());
  CHECK(call(other, "queue.leave", R"(["orders", "q"])") == true);
  publish("order.new", kSliceItems + 1);
  CHECK(call(other, "stream.read", R"(["orders", 0, 5000])")["events"].size() == kSliceItems + 1);

  store->release();
  const Value late = results(other);
  REQUIRE(late.size() == 4);
  CHECK(std::count(late.begin(), late.end(), true) == 2);
}

TEST_CASE_FIXTURE(HeldBack, "one session's follows take effect in the order that it made them") {
  send(other, "stream.follow", {"few", 1});
  send(other, "stream.unfollow", {"few"});
  send(other, "stream.follow", {"few", 9});
  send(other, "stream.follow", {"few", 0});
  store->release(/*newest_first=*/true);
  CHECK(other.next_error() == "spillway.error.behind");
  CHECK(other.next()[0] == 50);
  CHECK(other.next()[3][0] == true);
  CHECK(other.next()[0] == 50);
  CHECK(each("sequence", received(other)) == json("[1]"));
}

TEST_CASE_FIXTURE(HeldBack, "an append that overtakes a reader's answer is not missed") {
  SUBCASE("by a follower") { send(other, "stream.follow", {"few", 1}); }
  SUBCASE("by a read that waits") { send(other, "stream.read", {"few", 1, 9, 2, 1000}); }
  store->flush();
  publish("few", 1);
  store->release();
  REQUIRE_FALSE(other.received_nothing());
  CHECK(other.inbox.back()->bytes().find(R"("sequence":2)") != std::string::npos);
}

TEST_CASE_FIXTURE(HeldBack, "a session that is paused waits only for its own requests") {
  FakeClient& busy = join();
  SUBCASE("for the size of the backlog") {
    store->held_bytes = Context::kMaxUnsyncedBytes + 1;
    busy.publish("order.new");
    publisher.publish("few");
  }
  SUBCASE("for their number") {
    for (std::size_t n = 0; n < RequestLimiter::kMaxCalls; ++n) {
      send(busy, "queue.discard", {"orders", "q", 1});
      send(publisher, "queue.discard", {"few", "q", 1});
    }
    for (FakeClient* client : {&busy, &publisher}) send(*client, "stream.unfollow", {"few"});
  }
  CHECK(busy.paused);
  store->flush();
  CHECK_FALSE(busy.paused);
  CHECK(publisher.paused);
  store->release();
  CHECK_FALSE(publisher.paused);
}

TEST_CASE_FIXTURE(HeldBack, "its queues do not use up the fetches of another stream's") {
  settings.queue_limits.fetches = 1;
  service.reconfigure(settings);
  store->release();
  call(client(), "queue.join", R"(["few", "q"])");
  call(other, "queue.join", R"(["orders", "q"])");
  store->held_stream = "few";
  publish("few", 1);
  publish("order.new", 1);
  CHECK(each("stream", received(other)) == json(R"(["orders"])"));
}

TEST_CASE_FIXTURE(HeldBack, "an ack for two streams is answered once both have stored it") {
  store->release();
  publish("order.new", 1);
  Value deliveries = Value::array();
  for (const char* stream : {"few", "orders"}) {
    call(other, "queue.join", Value{stream, "q"}.dump());
    deliveries.push_back(received(other)[0]["delivery"]);
  }
  SUBCASE("the first is late") { store->held_stream = "few"; }
  SUBCASE("the second is late") { store->held_stream = "orders"; }
  send(other, "queue.ack", deliveries);
  store->flush();
  CHECK(other.received_nothing());
  store->release();
  CHECK(other.next()[0] == 50);
}

TEST_CASE_FIXTURE(HeldBack, "a scrape still has the metrics of the other streams") {
  bool is_done = false;
  service.inventory().refresh([&] { is_done = true; });
  pass(2s);
  REQUIRE(is_done);
  meta::Metrics metrics;
  service.inventory().add_metrics(metrics);
  const std::string text = metrics.text();
  CHECK(text.find("spillway_stream_events{stream=\"orders\"} 0") != std::string::npos);
  CHECK(text.find("spillway_stream_events{stream=\"few\"}") == std::string::npos);
  CHECK(call(other, "stream.read", R"(["orders"])").is_object());
  store->release();
  CHECK(call(other, "stream.list", "[]").size() == 2);
}

TEST_CASE_FIXTURE(HeldBack, "a right that is lost while the store is asked is not used") {
  struct Refuser : realm::RequestFilter {
    realm::Decision check(Session& session, const realm::AccessRequest& request) override {
      if (session.may(request.action, request.uri)) return realm::Allow{};
      return WampError{realm::error::kNotAuthorized, "no"};
    }
  } refuser;
  realm.add_filter(refuser);
  send(other, "stream.follow", {"few"});
  send(other, "queue.join", {"few", "q"});
  realm.find(other.id)->rights = std::make_shared<AllBut>("few");
  store->release();
  CHECK(results(other) == json(R"(["wamp.error.not_authorized", "wamp.error.not_authorized"])"));
}

}  // namespace
}  // namespace spillway::streams
