#include "streams/rig.hpp"
#include "wamp/codec/timestamp.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(StreamsRig,
                  "subscribers get an event at once, and its publisher an ack once it is stored") {
  FakeClient& subscriber = client();
  subscriber.subscribe("order.new");
  publisher.publish("order.new", json("[1]"), {{"acknowledge", true}});
  CHECK(received(subscriber) == json("[1]"));
  CHECK(publisher.received_nothing());
  store->flush();
  const Value id = publisher.next()[2];
  Value expected = json(
      R"({"stream": "orders", "sequence": 1, "topic": "order.new", "args": [1], "kwargs": {}})");
  expected["publication"] = id;
  expected["time_ms"] = kStartMs;
  CHECK(call(publisher, "stream.read", R"(["orders"])")["events"][0] == expected);
}

TEST_CASE_FIXTURE(StreamsRig, "only a publisher that feeds a stream waits for the disk") {
  FakeClient& plain = client();
  const Value large = Value::array({std::string(1 << 20, 'x')});
  for (int n = 0; n < 17; ++n) publisher.publish("order.new", large);
  plain.publish("news");
  CHECK(publisher.paused);
  CHECK_FALSE(plain.paused);
  store->flush();
  CHECK_FALSE(publisher.paused);
}

TEST_CASE_FIXTURE(StreamsRig, "a read waits for its sequence, but no longer than wait_ms") {
  FakeClient& reader = client();
  CHECK(call(reader, "stream.read", R"(["orders", 0, 9, 1])") == "spillway.error.behind");
  for (const int sequence : {1, 2}) {
    reader.send_message({48,
                         ++reader.last_request,
                         Value::object(),
                         "spillway.stream.read",
                         {"orders", 0, 9, sequence, 500}});
  }
  pass(400ms);
  CHECK(reader.received_nothing());
  publish("order.new", 1);
  CHECK(reader.next()[3][0]["current_sequence"] == 1);
  pass(200ms);
  CHECK(reader.next_error() == "spillway.error.behind");
}

TEST_CASE_FIXTURE(StreamsRig,
                  "a reader sees only what its rights and the publisher's lists allow") {
  FakeClient& reader = client();
  FakeClient& other = client();
  realm.find(reader.id)->rights = std::make_shared<AllBut>("order.secret");
  publish("order.secret", 1);
  publish("order.new", 1, json(R"({"eligible_authrole": ["admin"]})"));
  publish("order.new", 1, {{"exclude", Value::array({reader.id})}});
  publish("order.new", 1, json(R"({"exclude_authrole": ["admin"], "exclude": []})"));
  const auto seen = [&](FakeClient& by, int limit) {
    return each("sequence", call(by, "stream.read", R"(["orders"])", {{"limit", limit}})["events"]);
  };
  CHECK(seen(reader, 1) == json("[4]"));
  CHECK(seen(other, 9) == json("[1, 3, 4]"));
  CHECK(seen(client(), 9) == json("[1, 4]"));
  call(reader, "stream.follow", R"(["orders"])");
  CHECK(each("sequence", received(reader)) == json("[4]"));
}

TEST_CASE_FIXTURE(StreamsRig, "an appended event names its publisher if a filter discloses it") {
  struct Discloser : realm::RequestFilter {
    realm::Decision check(Session& /*session*/, const realm::AccessRequest& /*request*/) override {
      return realm::Allow{.disclose = true};
    }
  } discloser;
  realm.add_filter(discloser);
  FakeClient& reader = client();
  reader.subscribe("order.new");
  call(publisher, "stream.append", R"(["order.new"])");
  CHECK(reader.next()[3]["publisher"] == publisher.id);
  const Value stored = call(reader, "stream.read", R"(["orders"])")["events"][0];
  CHECK(stored.at("details").at("publisher") == publisher.id);
}

TEST_CASE_FIXTURE(
    StreamsRig,
    "a follower gets its next page when the last has left, and a gap notice for retention") {
  FakeClient& follower = client();
  publish("few", 1);
  follower.stalled = true;
  call(follower, "stream.follow", R"(["few"])");
  publish("few", 5);
  pass(300ms);
  CHECK(each("sequence", received(follower)) == json("[1]"));
  follower.catch_up();
  pass(300ms);
  const Value rest = received(follower);
  CHECK(each("sequence", rest) == json("[2, 5, 6]"));
  CHECK(rest[0]["reason"] == "retention");
  CHECK(rest[0]["dropped"] == 3);
  CHECK(call(follower, "stream.unfollow", R"(["few"])") == true);
  publish("few", 1);
  CHECK(follower.received_nothing());
}

TEST_CASE_FIXTURE(StreamsRig,
                  "an event that its reader cannot take is reported, and the next one comes") {
  FakeClient& small = client(1024, Serializer::msgpack);
  publisher.publish("order.new", Value::array({std::string(2000, 'x')}));
  publisher.send_json(R"([16, 2, {}, "order.new", [123456789012345678901234567890]])");
  publisher.last_request = 2;
  publish("order.new", 1);
  CHECK(call(small, "stream.read", R"(["orders"])") == "wamp.error.payload_size_exceeded");
  CHECK(call(small, "stream.read", R"(["orders", 1])") == "spillway.error.unrepresentable");
  const Value reasons = json(R"(["too_large", "unrepresentable", null])");
  call(small, "stream.follow", R"(["orders"])");
  CHECK(each("reason", received(small)) == reasons);
  call(small, "queue.join", R"(["orders", "q"])");
  CHECK(each("reason", received(small)) == reasons);
  CHECK(call(small, "queue.stats", R"(["orders", "q"])")["dead"] == 2);

  FakeClient& same = client();
  call(same, "stream.follow", R"(["orders", 1])");
  CHECK(same.inbox.front()->bytes().find("[123456789012345678901234567890]") != std::string::npos);
}

TEST_CASE_FIXTURE(StreamsRig, "event history merges streams, under each of its filters") {
  FakeClient& reader = client();
  const std::string all = Value::array({reader.subscribe("", {{"match", "prefix"}})}).dump();
  for (const char* topic : {"order.a", "few", "order.b", "few", "order.a"}) {
    publish(topic, 1);
    pass(100ms);
  }
  publish("order.a", 1, {{"eligible", Value::array({reader.id})}});
  reader.inbox.clear();
  const auto history = [&](const Value& filters) {
    return request(reader, "wamp.subscription.get_events", all, filters);
  };
  const auto values = [&](const Value& filters) {
    std::string digits;
    const Value answer = history(filters);
    for (const Value& event : answer[3]) digits += event["args"][0].dump();
    return digits;
  };
  const Value third = history(Value::object())[3][2];
  CHECK(third["timestamp"] == "2023-11-14T22:13:20.200Z");
  CHECK(third["details"] == json(R"({"topic": "order.b"})"));
  CHECK(values(Value::object()) == "12345");
  CHECK(values({{"reverse", true}, {"limit", 3}}) == "543");
  CHECK(history({{"limit", 4}})[4]["is_limit_reached"] == true);
  CHECK(history({{"limit", 5}})[4]["is_limit_reached"] == false);
  CHECK(values({{"topic", "order.a"}}) == "15");
  for (const auto& [edge, expected] : std::map<std::string, std::string>{
           {"from", "345"}, {"after", "45"}, {"before", "12"}, {"until", "123"}}) {
    CHECK(values({{edge + "_time", third["timestamp"]}}) == expected);
    CHECK(values({{edge + "_publication", third["publication"]}}) == expected);
  }
  CHECK(history({{"from_time", "yesterday"}})[4] == "wamp.error.invalid_argument");
  CHECK(history({{"from_publication", 1}})[4] == "spillway.error.no_such_publication");
}

TEST_CASE_FIXTURE(StreamsRig, "a reload adds streams and changes retention") {
  publish("order.new", 3);
  settings.streams[0].retention.max_events = 1;
  settings.streams[1] = {"renamed", "few"};
  settings.streams.push_back({"news", "news"});
  service.reconfigure(settings);
  publish("news", 1);
  CHECK(call(publisher, "stream.read", R"(["orders"])")["first_sequence"] == 3);
  CHECK(call(publisher, "stream.read", R"(["news"])")["current_sequence"] == 1);
  CHECK(call(publisher, "stream.read", R"(["renamed"])") == "spillway.error.no_such_stream");
}

TEST_CASE("timestamps are read as RFC 3339 has them") {
  const auto read = [](std::string_view text) {
    const auto time = wamp::parse_rfc3339(text);
    return time ? wamp::to_iso8601_ms(time->to_time()) : "refused";
  };
  CHECK(read("2024-03-01t01:00:00.123456789+02:30") == "2024-02-29T22:30:00.123Z");
  CHECK(read("1969-12-31T23:59:60z") == "1970-01-01T00:00:00.000Z");
  for (const char* bad : {"", "2023-02-29T00:00:00Z", "2024-01-01T00:00:00",
                          "2024-01-01T00:00:00.Z", "2024-01-01T24:00:00Z"}) {
    CHECK(read(bad) == "refused");
  }
}

TEST_CASE("two patterns overlap exactly if some topic matches both") {
  using wamp::Match;
  const std::vector<StreamSettings> patterns{{"", "a.b"},
                                             {"", "a"},
                                             {"", "", Match::prefix},
                                             {"", "a", Match::prefix},
                                             {"", "a.", Match::prefix},
                                             {"", "ab.a", Match::prefix},
                                             {"", "a.b.", Match::prefix},
                                             {"", ".b", Match::wildcard},
                                             {"", "ab.", Match::wildcard},
                                             {"", "a..b", Match::wildcard},
                                             {"", ".a", Match::wildcard}};
  std::vector<std::string> topics{"a", "b", "ab"};
  for (std::size_t i = 0; i < 12; ++i) {
    for (const char* more : {".a", ".b", ".ab"}) topics.push_back(topics[i] + more);
  }
  for (const auto& one : patterns) {
    for (const auto& other : patterns) {
      CHECK(overlaps(one, other.match, other.topic) ==
            std::ranges::any_of(topics, [&](const auto& topic) {
              return wamp::matches(one.match, one.topic, topic) &&
                     wamp::matches(other.match, other.topic, topic);
            }));
    }
  }
}

// Queues

std::string delivery_of(const Value& message) { return Value::array({message["delivery"]}).dump(); }

TEST_CASE_FIXTURE(StreamsRig,
                  "a delivery is retried at its timeout, later if touched, until it is dead") {
  FakeClient& worker = client();
  publish("order.new", 1);
  call(worker, "queue.join", R"(["orders", "q", 1, 500, 2])");
  const std::string first = delivery_of(received(worker)[0]);
  pass(400ms);
  CHECK(call(publisher, "queue.ack", first) == "spillway.error.delivery_expired");
  CHECK(call(worker, "queue.touch", first).is_null());
  pass(450ms);
  CHECK(worker.received_nothing());
  pass(50ms);
  CHECK(each("attempt", received(worker)) == json("[2]"));
  CHECK(call(worker, "queue.ack", first) == "spillway.error.delivery_expired");
  pass(500ms);
  CHECK(each("sequence", call(worker, "queue.dead", R"(["orders", "q"])")) == json("[1]"));
  CHECK(call(worker, "queue.requeue", R"(["orders", "q", 1])") == true);
  CHECK(each("attempt", received(worker)) == json("[1]"));
}

TEST_CASE_FIXTURE(StreamsRig, "a delayed retry waits its time, whatever the wall clock does") {
  FakeClient& worker = client();
  publish("order.new", 1);
  call(worker, "queue.join", R"(["orders", "q"])");
  call(worker, "queue.retry", delivery_of(received(worker)[0]), {{"delay_ms", 700}});
  jumped = 1h;
  publish("order.new", 1);
  pass(650ms);
  CHECK(each("sequence", received(worker)) == json("[2]"));
  pass(50ms);
  CHECK(each("sequence", received(worker)) == json("[1]"));
}

TEST_CASE_FIXTURE(StreamsRig, "a slow member gets nothing until it has recovered") {
  FakeClient& worker = client();
  call(worker, "queue.join", R"(["orders", "q", 2])");
  realm.on_slow(worker.id, policy::LimitKind::max_events, {});
  publish("order.new", 3);
  CHECK(worker.received_nothing());
  realm.on_recovered(worker.id, 0);
  store->flush();
  CHECK(each("sequence", received(worker)) == json("[1, 2]"));
}

TEST_CASE_FIXTURE(StreamsRig,
                  "an event that no member may see is reported, and holds up no other") {
  FakeClient& worker = client();
  FakeClient& admin = client();
  admin.subscribe(std::string(kOnError));
  publish("order.new", 1, json(R"({"eligible_authid": ["nobody"]})"));
  publish("order.new", 1);
  call(worker, "queue.join", R"(["orders", "q", 1, 500, 1])");
  pass(50ms);
  CHECK(each("sequence", received(worker)) == json("[2]"));
  CHECK(each("sequence", received(admin)) == json("[1]"));
  CHECK(call(admin, "queue.stats", R"(["orders", "q"])")["dead"] == 1);
  CHECK(call(admin, "queue.dead", R"(["orders", "q"])").empty());
}

TEST_CASE_FIXTURE(StreamsRig, "a queue reports the events lost to retention to its next member") {
  FakeClient& worker = client();
  call(worker, "queue.join", R"(["few", "q"])");
  call(worker, "queue.leave", R"(["few", "q"])");
  publish("few", 7);
  call(worker, "queue.join", R"(["few", "q"])");
  CHECK(each("dropped", received(worker)) == json("[5, null, null]"));
}

// Schedules

TEST_CASE_FIXTURE(StreamsRig,
                  "a fixed time follows a jump of the wall clock, and a delay does not") {
  FakeClient& subscriber = client();
  subscriber.subscribe("alarm");
  call(publisher, "schedule.publish", R"(["alarm", ["delay"]])", {{"delay_ms", 2000}});
  call(publisher, "schedule.publish", R"(["alarm", ["fixed"]])", {{"at_ms", kStartMs + 1000}});
  Value early = Value::array();
  SUBCASE("forward") {
    jumped = 1h;
    early.push_back("fixed");
  }
  SUBCASE("back") { jumped = -1h; }
  pass(300ms);
  CHECK(received(subscriber) == early);
  pass(1650ms);
  CHECK(subscriber.received_nothing());
  pass(50ms);
  CHECK(received(subscriber) == json(R"(["delay"])"));
}

TEST_CASE_FIXTURE(StreamsRig,
                  "a schedule is hidden and safe from those who may not publish to its topic") {
  FakeClient& limited = client();
  realm.find(limited.id)->rights = std::make_shared<AllBut>("secret");
  const auto put = [&](FakeClient& by, const char* args, const char* key) {
    return call(by, "schedule.publish", args, {{"delay_ms", 500}, {"key", key}});
  };
  put(publisher, R"(["secret"])", "theirs");
  const Value id = put(publisher, R"(["open"])", "shared");
  CHECK(put(limited, R"(["mine"])", "theirs") == "wamp.error.not_authorized");
  CHECK(call(limited, "schedule.cancel", "[]", {{"key", "theirs"}}) == "wamp.error.not_authorized");
  CHECK(put(limited, R"(["mine"])", "shared") == id);
  CHECK(each("topic", call(limited, "schedule.list", "[]")) == json(R"(["mine"])"));
  CHECK(call(limited, "schedule.cancel", "[]", {{"id", id}}) == true);
}

TEST_CASE_FIXTURE(StreamsRig, "a shutdown acknowledges what was handed to the store") {
  publisher.publish("order.new", json("[1]"), {{"acknowledge", true}});
  realm.shut_down();
  CHECK(publisher.next()[0] == 17);
}

}  // namespace
}  // namespace spillway::streams
