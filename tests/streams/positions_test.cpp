// Reading from positions that a stream has not reached, or no longer has.
#include "streams/rig.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(StreamsRig, "a position past the end is refused, even by a read that may wait") {
  FakeClient& reader = client();
  publish("order.new", 2);
  CHECK(call(reader, "stream.read", R"(["orders", 2])")["events"].empty());
  const Value refusal = request(reader, "spillway.stream.read", R"(["orders", 3])",
                                {{"min_sequence", 4}, {"wait_ms", 500}});
  CHECK(refusal[4] == "spillway.error.behind");
  CHECK(refusal[6] == json(R"({"current_sequence": 2})"));
  CHECK(call(reader, "stream.read", R"(["orders"])", {{"after_publication", 1}}) ==
        "wamp.error.invalid_argument");
}

TEST_CASE_FIXTURE(StreamsRig, "a follow that is refused leaves the earlier one running") {
  FakeClient& follower = client();
  call(follower, "stream.follow", R"(["orders"])");
  CHECK(call(follower, "stream.follow", R"(["orders", 1])") == "spillway.error.behind");
  publish("order.new", 1);
  CHECK(each("sequence", received(follower)) == json("[1]"));
}

TEST_CASE_FIXTURE(StreamsRig,
                  "event history says when retention may have taken what is asked for") {
  settings.streams[0].retention.max_age = 10s;
  service.reconfigure(settings);
  FakeClient& reader = client();
  const Value subscription = reader.subscribe("order.new");
  const auto is_truncated = [&](const Value& filters) {
    received(reader);
    const Value answer = request(reader, "wamp.subscription.get_events",
                                 Value::array({subscription}).dump(), filters);
    return answer.at(4).value("is_truncated", false);
  };
  const Value from_start{{"from_time", "2023-11-14T22:13:20Z"}};
  publish("order.new", 1);
  pass(8s);
  publish("order.new", 2);
  CHECK_FALSE(is_truncated(from_start));
  pass(4s);
  CHECK(is_truncated(from_start));
  CHECK(is_truncated({{"until_time", "2023-11-14T22:13:21Z"}}));
  CHECK(is_truncated({{"reverse", true}}));
  CHECK_FALSE(is_truncated({{"reverse", true}, {"limit", 1}}));
  CHECK_FALSE(is_truncated({{"from_time", "2023-11-14T22:13:25Z"}}));
  pass(8s);
  CHECK(is_truncated({{"from_time", "2023-11-14T22:13:25Z"}}));
  CHECK_FALSE(is_truncated({{"from_time", "2023-11-14T22:13:35Z"}}));

  settings.streams[0].retention.max_age = 1h;
  service.reconfigure(settings);
  CHECK(is_truncated(from_start));
}

}  // namespace
}  // namespace spillway::streams
