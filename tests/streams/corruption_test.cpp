// An event that fails its checksum is reported and never delivered, and the others still are.
#include "streams/rig.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

struct Corrupted : StreamsRig {
  Corrupted() {
    publish("order.new", 6);
    store->corrupt = {2, 3, 5};
  }
  // Each event as its sequence, and each gap notice as a list of its sequence and count.
  static Value outline(FakeClient& receiver) {
    Value all = Value::array();
    for (const Value& message : received(receiver)) {
      CHECK(message.value("reason", "corrupt") == "corrupt");
      all.push_back(message.contains("reason") ? Value{message["sequence"], message["dropped"]}
                                               : message["sequence"]);
    }
    return all;
  }

  FakeClient& reader = client();
  const Value runs = json(R"([{"stream": "orders", "sequence": 2, "dropped": 2},
                              {"stream": "orders", "sequence": 5, "dropped": 1}])");
};

TEST_CASE_FIXTURE(Corrupted, "a follower gets a gap in its place, and the operator is told") {
  FakeClient& admin = client();
  admin.subscribe(std::string(kOnError));
  Value filter = Value::object();
  SUBCASE("of the stream") {}
  SUBCASE("of a topic") { filter["topic"] = "order.new"; }
  call(reader, "stream.follow", R"(["orders"])", filter);
  CHECK(outline(reader) == json("[1, [2, 2], 4, [5, 1], 6]"));
  pass(50ms);
  CHECK(each("sequence", received(admin)) == json("[2]"));
  meta::Metrics metrics;
  service.inventory().add_metrics(metrics);
  CHECK(metrics.text().find("corrupt_events_total{stream=\"orders\"} 3") != std::string::npos);
}

TEST_CASE_FIXTURE(Corrupted, "a follower that has caught up is told of another node's") {
  call(reader, "stream.follow", R"(["orders", 6])", {{"topic", "order.new"}});
  store->corrupt = {7};
  for (const std::uint64_t id : {7U, 8U}) {
    store->append("orders", {.publication = PublicationId{id}, .topic = "order.new"}, {},
                  [](const auto&) {});
  }
  store->flush();
  CHECK(outline(reader) == json("[[7, 1], 8]"));
}

TEST_CASE_FIXTURE(Corrupted, "a read lists them, and only the end gives an empty list") {
  const Value whole = call(publisher, "stream.read", R"(["orders"])");
  CHECK(each("sequence", whole["events"]) == json("[1, 4, 6]"));
  CHECK(whole["corrupt"] == runs);
  CHECK(each("sequence", call(publisher, "stream.read", R"(["orders", 1, 1])")["events"]) ==
        json("[4]"));
  CHECK_FALSE(call(publisher, "stream.read", R"(["orders", 5])").contains("corrupt"));
  CHECK(call(publisher, "stream.read", R"(["orders", 5])", {{"after_publication", 1}}).is_object());

  const Value notice = request(reader, "spillway.stream.read", R"(["orders", 4])", Value::object());
  CHECK(notice[4][0]["reason"] == "corrupt");
  CHECK(notice[4][0]["topic"] == "spillway.stream.read");
}

TEST_CASE_FIXTURE(Corrupted, "event history lists them, in either direction") {
  const std::string args = Value::array({publisher.subscribe("order.new")}).dump();
  const Value forward = request(publisher, "wamp.subscription.get_events", args, Value::object());
  CHECK(each("args", forward[3]) == json("[[1], [4], [6]]"));
  CHECK(forward[4]["corrupt"] == runs);
  const Value back = request(publisher, "wamp.subscription.get_events", args, {{"reverse", true}});
  CHECK(back[4]["corrupt"] == Value{runs[1], runs[0]});
}

TEST_CASE_FIXTURE(Corrupted, "a queue's members are told, and the events are dead") {
  call(reader, "queue.join", R"(["orders", "q"])");
  CHECK(outline(reader) == json("[[2, 2], [5, 1], 1, 4, 6]"));
  const Value dead = call(reader, "queue.dead", R"(["orders", "q"])");
  CHECK(each("sequence", dead) == json("[2, 3, 5]"));
  CHECK(dead[0] == json(R"({"stream": "orders", "queue": "q", "sequence": 2, "attempt": 1,
                            "corrupt": true})"));
  store->corrupt.clear();
  CHECK(call(reader, "queue.requeue", R"(["orders", "q", 3])") == true);
  CHECK(outline(reader) == json("[3]"));
}

}  // namespace
}  // namespace spillway::streams
