// Reading, following and queueing by topic.
#include <random>

#include "streams/rig.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

struct Filtered : StreamsRig {
  static constexpr std::size_t kCrowd = StreamTail::kServeBurst + FollowApi::kMaxFollows;

  static Value only(const std::string& topic, Value more = Value::object()) {
    more["topic"] = topic;
    return more;
  }
  FakeClient& follower_of(const std::string& topic, const Value& more = Value::object()) {
    FakeClient& follower = client();
    REQUIRE(call(follower, "stream.follow", R"(["orders"])", only(topic, more)).is_object());
    return follower;
  }
  Value read(const Value& kwargs) {
    const Value answer = call(publisher, "stream.read", R"(["orders"])", kwargs);
    return answer.is_object() ? each("sequence", answer["events"]) : answer;
  }
  void keep_only(std::uint64_t events) {
    settings.streams[0].retention.max_events = events;
    service.reconfigure(settings);
    store->flush();
  }
  // One follow of its own for each of more topics than the tail serves at once.
  std::vector<FakeClient*> crowd() {
    std::vector<FakeClient*> sessions;
    for (std::size_t n = 0; n < kCrowd; ++n) {
      if (n % FollowApi::kMaxFollows == 0) sessions.push_back(&client());
      const std::string name = "order.crowd." + std::to_string(n);
      send(*sessions.back(), "stream.follow", {"orders"}, only(name, {{"label", name}}));
    }
    store->flush();
    for (FakeClient* session : sessions) session->inbox.clear();
    return sessions;
  }
  void publish_to_crowd() {
    for (std::size_t n = 0; n < kCrowd; ++n) publisher.publish("order.crowd." + std::to_string(n));
    store->flush();
  }
  // As another node's appends, which this one learns of only by the stream's growth.
  void append_elsewhere(const std::string& topic, int count) {
    while (count-- > 0) {
      store->append("orders",
                    {.publication = static_cast<PublicationId>(++published), .topic = topic}, {},
                    [](const auto& result) { REQUIRE(result); });
    }
  }
};

TEST_CASE_FIXTURE(Filtered, "a read gives only the events that match its filter") {
  SUBCASE("in one search") {}
  SUBCASE("when the store stops early") { store->max_search = 2; }
  for (const char* topic : {"a.new", "b.new", "b.paid", "b.paid", "b.paid", "a.paid", "b.new"})
    publish(std::string("order.") + topic, 1);
  CHECK(read(only("order.a.paid")) == json("[6]"));
  CHECK(read(only("order.a.", {{"match", "prefix"}})) == json("[1, 6]"));
  CHECK(read(only("order..new", {{"match", "wildcard"}})) == json("[1, 2, 7]"));
  CHECK(read(only("order.b.paid", {{"after", 3}, {"limit", 1}})) == json("[4]"));
  CHECK(read(only("order.a.new", {{"after", 1}})).empty());
  CHECK(read(only("", {{"match", "prefix"}})).size() == 7);
  CHECK(each("sequence", received(follower_of("order.a.paid"))) == json("[6]"));
}

TEST_CASE_FIXTURE(Filtered,
                  "a filter that is wrong, or matches nothing of the stream, is refused") {
  FakeClient& caller = client();
  for (const auto& [name, args] : {std::pair{"stream.read", R"(["orders"])"},
                                   {"stream.follow", R"(["orders"])"},
                                   {"queue.join", R"(["orders", "q"])"}}) {
    CHECK(call(caller, name, args, only("news")) == "wamp.error.invalid_argument");
    CHECK(call(caller, name, args, {{"match", "prefix"}}) == "wamp.error.invalid_argument");
    CHECK(call(caller, name, args, only("order.a", {{"match", "regex"}})) ==
          "wamp.error.invalid_argument");
    CHECK(call(caller, name, args, only("order.")) == "wamp.error.invalid_uri");
  }
  CHECK(call(caller, "queue.stats", R"(["orders", "q"])") == "spillway.error.no_such_queue");
}

TEST_CASE_FIXTURE(Filtered, "a filtered reader cannot locate a publication that it may not see") {
  FakeClient& reader = client();
  realm.find(reader.id)->rights = std::make_shared<AllBut>("order.secret");
  for (const char* topic : {"order.mine", "order.secret", "order.open", "order.mine"})
    publish(topic, 1);
  const Value ids = each("publication", call(publisher, "stream.read", R"(["orders"])")["events"]);
  for (const char* name : {"stream.read", "stream.follow"}) {
    CHECK(call(reader, name, R"(["orders"])", only("order.mine", {{"from_publication", ids[1]}})) ==
          "spillway.error.no_such_publication");
  }
  call(reader, "stream.follow", R"(["orders"])",
       only("order.mine", {{"from_publication", ids[2]}}));
  CHECK(each("sequence", received(reader)) == json("[4]"));
}

TEST_CASE_FIXTURE(Filtered, "followers that have caught up do not each read the store") {
  std::vector<FakeClient*> followers;
  followers.reserve(20);
  for (int n = 0; n < 20; ++n) followers.push_back(&follower_of("order." + std::to_string(n)));
  store->reads = 0;
  SUBCASE("this node's appends take no read") {
    for (int n = 0; n < 40; ++n) publish("order." + std::to_string(n % 20), 1);
    CHECK(store->reads == 0);
  }
  SUBCASE("another node's take one read for all") {
    for (int n = 0; n < 40; ++n) {
      append_elsewhere("order." + std::to_string(n % 20), 1);
      store->flush();
    }
    CHECK(store->reads == 40);
  }
  for (int n = 0; n < 20; ++n) {
    CHECK(each("sequence", received(*followers[static_cast<std::size_t>(n)])) ==
          Value{n + 1, n + 21});
  }
}

TEST_CASE_FIXTURE(Filtered, "past a burst, followers take turns and get their events together") {
  const auto sessions = crowd();
  FakeClient& last = *sessions.back();
  publish_to_crowd();
  CHECK(sessions.front()->inbox.size() == FollowApi::kMaxFollows);
  publish_to_crowd();
  CHECK(last.received_nothing());

  sessions.front()->disconnect();
  SUBCASE("as time passes") { pass(50ms); }
  SUBCASE("at once if their events take too much memory") {
    const Value large = Value::array({std::string(Context::kMaxUnsyncedBytes / 8, 'x')});
    for (int n = 0; n < 8; ++n) {
      publisher.publish("order.crowd." + std::to_string(FollowApi::kMaxFollows), large);
      store->flush();
    }
  }
  const Value sequences = each("sequence", received(last));
  REQUIRE(sequences.size() == 2 * FollowApi::kMaxFollows);
  CHECK(sequences[1] == sequences[0].get<Sequence>() + kCrowd);
}

TEST_CASE_FIXTURE(Filtered, "retention of other topics' events is no gap for a follower") {
  keep_only(3);
  FakeClient& follower = follower_of("order.mine");
  SUBCASE("that is idle") {}
  SUBCASE("whose outbox is stalled") { follower.stalled = true; }
  publish("order.mine", 1);
  publish("order.other", 50);
  pass(2s);
  publish("order.mine", 1);
  follower.catch_up();
  store->flush();
  const Value messages = received(follower);
  CHECK(each("sequence", messages) == json("[1, 52]"));
  CHECK(each("reason", messages) == json("[null, null]"));
}

TEST_CASE_FIXTURE(Filtered, "a filtered follower is told of a loss that cannot be ruled out") {
  keep_only(2);
  publish("order.mine", 1);
  publish("order.other", 4);
  publish("order.mine", 1);
  const Value messages = received(follower_of("order.mine", {{"after", 1}}));
  CHECK(each("sequence", messages) == json("[2, 6]"));
  CHECK(messages[0]["reason"] == "retention");
  CHECK(messages[0].at("dropped").is_null());

  FakeClient& from_oldest = follower_of("order.mine");
  CHECK(each("sequence", received(from_oldest)) == json("[6]"));
  append_elsewhere("order.other", 5);
  store->flush();
  CHECK(received(from_oldest).at(0).at("sequence") == 7);
}

TEST_CASE_FIXTURE(Filtered, "a stalled follower of a topic gets a page, and the rest later") {
  FakeClient& follower = follower_of("order.mine");
  realm.find(follower.id)->effective_policy.max_events = 8;
  follower.stalled = true;
  for (int n = 0; n < 5; ++n) {
    publish("order.mine", 1);
    publish("order.other", 1);
  }
  CHECK(each("sequence", received(follower)) == json("[1, 3]"));
  follower.catch_up();
  store->flush();
  publish("order.mine", 1);
  CHECK(each("sequence", received(follower)) == json("[5, 7, 9, 11]"));
}

TEST_CASE_FIXTURE(Filtered, "followers get exactly their events, however they stall and start") {
  const auto seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto some_topic = [&] { return "order." + std::to_string(random() % 3); };
  std::vector<std::pair<FakeClient*, std::string>> followers;
  store->max_search = 7;
  SUBCASE("served at once") {}
  SUBCASE("served in turn") {
    crowd();
    publish_to_crowd();
  }
  for (int step = 0; step < 300; ++step) {
    const auto choice = random() % 16;
    if (choice == 0 || followers.empty()) {
      auto& [follower, topic] = followers.emplace_back(&client(), some_topic());
      realm.find(follower->id)->effective_policy.max_events = 12;
      send(*follower, "stream.follow", {"orders"}, only(topic));
    } else if (FakeClient& follower = *followers[random() % followers.size()].first; choice < 4) {
      follower.stalled ? follower.catch_up() : void(follower.stalled = true);
    } else if (choice < 7) {
      append_elsewhere(some_topic(), 1);
    } else if (choice < 13) {
      publisher.publish(some_topic());
    } else if (choice < 15) {
      store->flush();
    } else {
      clock.advance(200us);
    }
  }
  store->flush();
  pass(50ms);
  for (const auto& [follower, topic] : followers) {
    follower->catch_up();
    store->flush();
    CHECK(follower->next()[0] == 50);
    CHECK(each("sequence", received(*follower)) == read(only(topic)));
  }
}

TEST_CASE_FIXTURE(Filtered, "after a rewind, only a follower that had gone further is told") {
  FakeClient& early = follower_of("order.early");
  FakeClient& late = follower_of("order.late");
  publish("order.early", 1);
  publish("order.late", 1);
  store->observer.stream_rewound("orders", 1);
  CHECK(each("reason", received(early)) == json("[null]"));
  CHECK(each("reason", received(late)) == json(R"([null, "rewound"])"));
  publish("order.early", 1);
  CHECK(each("sequence", received(early)) == json("[3]"));
  CHECK(each("sequence", received(late)) == json("[2]"));
}

TEST_CASE_FIXTURE(Filtered, "a follow replaces the earlier one, unless their labels differ") {
  FakeClient& follower = follower_of("order.a");
  call(follower, "stream.follow", R"(["orders"])", only("order.b"));
  call(follower, "stream.follow", R"(["orders"])", only("order.c", {{"label", "third"}}));
  for (const char* topic : {"order.a", "order.b", "order.c"}) publish(topic, 1);
  const Value events = received(follower);
  CHECK(each("topic", events) == json(R"(["order.b", "order.c"])"));
  CHECK(each("label", events) == json(R"([null, "third"])"));

  CHECK(call(follower, "stream.unfollow", R"(["orders", "third"])") == true);
  for (const char* topic : {"order.c", "order.b"}) publish(topic, 1);
  CHECK(each("topic", received(follower)) == json(R"(["order.b"])"));
}

TEST_CASE_FIXTURE(Filtered,
                  "follows are limited, and count against the realm's state until they end") {
  const std::size_t idle = realm.state_budget().used();
  FakeClient& follower = client();
  const auto follow = [&](std::size_t n) {
    return call(follower, "stream.follow", R"(["orders"])", {{"label", std::to_string(n)}});
  };
  std::size_t allowed = 0;
  SUBCASE("by number") {
    while (follow(allowed).is_object()) ++allowed;
    CHECK(allowed == FollowApi::kMaxFollows);
  }
  SUBCASE("by max_state") {
    limits.max_state = 0;
    while (follow(allowed).is_object()) ++allowed;
    CHECK(allowed < FollowApi::kMaxFollows);
  }
  CHECK(follow(allowed) == "spillway.error.limit_exceeded");
  CHECK(follow(0).is_object());
  follower.disconnect();
  CHECK(realm.state_budget().used() == idle);
}

TEST_CASE_FIXTURE(Filtered, "a queue with a filter is woken only by its own topics") {
  FakeClient& worker = client();
  call(worker, "queue.join", R"(["orders", "q"])", only("order.mine"));
  publish("order.other", 1);
  store->fetches = 0;
  publish("order.other", 5);
  append_elsewhere("order.other", 5);
  store->flush();
  CHECK(store->fetches == 0);
  publish("order.mine", 1);
  append_elsewhere("order.mine", 1);
  store->flush();
  CHECK(each("sequence", received(worker)) == json("[12, 13]"));
}

TEST_CASE_FIXTURE(Filtered, "a queue that starts before the oldest event tells its first member") {
  keep_only(2);
  publish("order.new", 5);
  FakeClient& worker = client();
  CHECK(call(worker, "queue.join", R"(["orders", "q"])", {{"after", 6}}) ==
        "spillway.error.behind");
  call(worker, "queue.join", R"(["orders", "q"])", {{"after", 1}});
  const Value messages = received(worker);
  CHECK(each("sequence", messages) == json("[2, 4, 5]"));
  CHECK(each("dropped", messages) == json("[2, null, null]"));
}

TEST_CASE_FIXTURE(Filtered, "a queue's first member is told of what expires while it joins") {
  keep_only(2);
  publish("order.new", 2);
  FakeClient& worker = client();
  store->held_stream = "orders";
  send(worker, "queue.join", {"orders", "q"}, {{"after", 1}});
  store->release_once();  // there is no such queue
  publish("order.new", 3);
  store->release();
  await_answer(worker);
  REQUIRE(worker.next()[0] == 50);
  const Value messages = received(worker);
  CHECK(each("sequence", messages) == json("[2, 4, 5]"));
  CHECK(each("dropped", messages) == json("[2, null, null]"));
}

}  // namespace
}  // namespace spillway::streams
