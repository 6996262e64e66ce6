// What bounds the cost of listeners and their regular expressions.
#include "listen/coordinator.hpp"
#include "listen/manual_arbiter.hpp"
#include "listen/regex_cost.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::listen {
namespace {

using namespace std::chrono_literals;
using test::FakeClient;

// With a topic of 1,000 bytes, one match takes a whole slice.
constexpr const char* kCostly = "(?:[ab]?){400}c";

std::string repeated(std::string_view part, int times) {
  std::string text;
  while (times-- > 0) text += part;
  return text;
}

std::string refusal_of(const std::string& regex) {
  const auto pattern = Pattern::parse(regex, "regex", {});
  return pattern ? "" : pattern.error().message;
}

struct Listening : test::RealmFixture {
  void set(const Settings& settings) {
    coordinator.reconfigure(settings, make_scheduler(SchedulerKind::least_loaded, 0));
  }
  FakeClient& provider() {
    FakeClient& client = join();
    for (const auto topic : {kOnOffer, realm::kOnRevoked})
      realm.broker().subscribe_without_reply(*realm.find(client.id), wamp::Match::exact, topic);
    return client;
  }
  // The refusal, or nothing.
  std::string start(const FakeClient& client, const std::string& text, const std::string& group,
                    const char* match = "regex") {
    const auto started =
        coordinator.start(*realm.find(client.id), *Pattern::parse(text, match, {}), group, {});
    return started ? "" : started.error().message;
  }
  std::size_t listeners_of(const FakeClient& client) const {
    const auto& all = coordinator.listeners_by_session();
    return all.contains(client.id) ? all.at(client.id).size() : 0;
  }

  test::ManualArbiter arbiter;
  Coordinator coordinator{realm, {}, make_scheduler(SchedulerKind::least_loaded, 0), arbiter};
  FakeClient& consumer = join();
};

TEST_CASE("an expression that is costly to compile is refused by its text") {
  for (const std::string& fine :
       {std::string(R"((?i)shop\.[\pL\pN_-]+\.[0-9a-f]{32})"), std::string(".{240}"),
        std::string(R"([^.]{1,64}\.[^.]{1,64}\.\w{1,64})"), std::string("a{999}b{990}"),
        std::string(R"((?:ab|cd){300})"), repeated(R"(\x{4000}\\p)", 20),
        "[" + repeated(R"(\pL)", 16) + "]"}) {
    CHECK_MESSAGE(refusal_of(fine) == "", fine);
  }
  CHECK(refusal_of("[" + repeated(R"(\PL)", 17) + "]") ==
        "the regular expression has 17 Unicode classes, and the limit is 16");
  CHECK(refusal_of(repeated("(a{0,1000}){0}", 5)) ==
        "the regular expression has 5000 counted repetitions, and the limit is 4000");
  CHECK(refusal_of(R"(\pL{1000})") ==
        "the regular expression is too large: the limit is 2000 instructions");
}

TEST_CASE_FIXTURE(Listening, "the session that fills the realm's memory for expressions pays") {
  set({.max_regex_memory = 3 * regex_memory("a.")});
  FakeClient& greedy = provider();
  FakeClient& modest = provider();
  for (const char* text : {"a.", "b.", "c."}) REQUIRE(start(greedy, text, "g") == "");
  CHECK(start(greedy, "d.", "g") == "a realm's regular expressions may take 98688 bytes together");
  CHECK(start(greedy, "d.", "g", "prefix") == "");

  CHECK(start(modest, "e.", "g") == "");
  clock.advance(1ms);
  CHECK(greedy.next_event_args()[0]["reason"] == "spillway.error.limit_exceeded");
  CHECK(listeners_of(greedy) == 3);
  CHECK(listeners_of(modest) == 1);
  CHECK(start(modest, "f.", "g") != "");
  CHECK(start(provider(), "e.", "g") == "");
}

TEST_CASE_FIXTURE(Listening,
                  "the limit on memory holds for listeners that a cluster has admitted") {
  set({.max_regex_memory = 3 * regex_memory("a.")});
  FakeClient& greedy = provider();
  FakeClient& modest = provider();
  for (std::uint64_t n = 1; n <= 9; ++n) {
    coordinator.adopt(*realm.find(n < 9 ? greedy.id : modest.id), ListenerId{n},
                      *Pattern::parse("a.", "regex", {}), std::to_string(n), {});
  }
  clock.advance(1ms);
  CHECK(listeners_of(greedy) == 2);
  CHECK(listeners_of(modest) == 1);
}

TEST_CASE_FIXTURE(Listening,
                  "past the realm's matches, the session with the most loses listeners") {
  set({.max_matches = 20});
  FakeClient& greedy = provider();
  FakeClient& modest = provider();
  start(modest, "px.", "modest", "prefix");
  for (int n = 0; n < 30; ++n) start(greedy, "px.", std::to_string(n), "prefix");
  clock.advance(1ms);
  for (int n = 0; n < 20; ++n) consumer.subscribe("px." + std::to_string(n));
  clock.advance(1ms);
  CHECK(listeners_of(greedy) <= kMatchesPerTopic);
  CHECK(listeners_of(greedy) > 0);
  CHECK(modest.inbox.size() == 20);
}

TEST_CASE_FIXTURE(Listening, "a cheap expression is not matched behind all the costly ones") {
  for (int n = 0; n < 5; ++n) consumer.subscribe(std::string(1000, 'a') + std::to_string(n));
  consumer.subscribe("px.1");
  for (int n = 0; n < 20; ++n) start(provider(), kCostly, std::to_string(n));
  FakeClient& cheap = provider();
  start(cheap, R"(px\.\d+)", "cheap");
  clock.advance(5us);  // five slices
  CHECK(cheap.inbox.size() == 1);
}

TEST_CASE_FIXTURE(Listening, "a publication that is costly to fence waits for a slice") {
  FakeClient& feed = provider();
  const std::string free(1000, 'a');
  const std::string fenced = std::string(400, 'a') + "c";
  consumer.subscribe(free);
  consumer.subscribe(fenced);
  start(feed, kCostly, "g");
  for (const std::string& topic : {free, fenced, free}) feed.publish(topic, {1});
  CHECK(feed.paused);
  CHECK(consumer.received_nothing());
  clock.advance(1ms);
  CHECK_FALSE(feed.paused);
  CHECK(consumer.inbox.size() == 2);

  // Once the scan has passed a topic, its answer is looked up.
  for (const std::string& topic : {fenced, free}) feed.publish(topic, {1});
  CHECK_FALSE(feed.paused);
  CHECK(consumer.inbox.size() == 3);
}

}  // namespace
}  // namespace spillway::listen
