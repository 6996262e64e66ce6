#include <doctest/doctest.h>

#include "config/config.hpp"

namespace spillway::config {
namespace {

using Assignments = std::vector<std::string>;

constexpr const char* kTwoOfEach = R"(
  threads = 1
  listener = [{url = "ws://127.0.0.1:1"}, {url = "ws://127.0.0.1:2"}]
  realm = [{name = "shop"}, {name = "com.example"}]
)";

Config overridden(const char* text, const Assignments& assignments,
                  const RouterOptions& flags = {}) {
  auto config = parse_config(text, "file", flags, assignments);
  const std::string failure = config ? "" : config.error().message;
  REQUIRE(failure == "");
  return *config;
}

std::string refusal_of(const Assignments& assignments) {
  const auto config = parse_config(kTwoOfEach, "file", {}, assignments);
  return config ? "accepted" : config.error().message;
}

TEST_CASE("a value of --set needs no quotes, and takes the type of its key") {
  for (const std::string name :
       {"a", "1", "007", "1.10", "true", "a=b", "[::1]", "{x", "a\nb = 1"}) {
    CHECK(overridden("", {"data_dir=" + name}).data_dir.string() == name);
  }
  const Config config =
      overridden(kTwoOfEach, {"threads=2", "threads=3", R"(data_dir="a b")", "overflow.memory=1MiB",
                              "shutdown_timeout=0", "listener.1.metrics=false"});
  CHECK(config.threads == 3);
  CHECK(config.data_dir.string() == "a b");
  CHECK(config.overflow_memory == 1 << 20);
  CHECK(config.shutdown_timeout.count() == 0);
  CHECK(config.listeners[0].routes.metrics);
  CHECK_FALSE(config.listeners[1].routes.metrics);
}

#ifdef SPILLWAY_CLUSTER
TEST_CASE("a list for --set is TOML, or has only commas") {
  for (const std::string list :
       {R"(["nats://a", 'nats://b'])", "nats://a,nats://b", "[nats://a , nats://b]"}) {
    const Config config = overridden("", {"cluster.node=1", "cluster.nats=" + list});
    CHECK(config.cluster.value().nats == Assignments{"nats://a", "nats://b"});
    CHECK(config.cluster.value().node == "1");
  }
}
#endif

TEST_CASE("--set finds one of several tables by its number or its name, and adds one") {
  const Config config =
      overridden(kTwoOfEach, {"realm.shop.resume.window=1s", "realm[com.example].resume.window=2s",
                              "realm[2].name=new", "listener.2.url=tcp://127.0.0.1:3"});
  REQUIRE(config.realms.size() == 3);
  CHECK(config.realms[0].resume.window == std::chrono::seconds(1));
  CHECK(config.realms[1].resume.window == std::chrono::seconds(2));
  CHECK(config.listeners.size() == 3);

  for (const char* text : {"", "[realm]\nname = 'old'", "[[realm]]\nname = 'old'"}) {
    const Config single =
        overridden(text, {"realm.name=one", "realm.one.resume.window=3s", "realm.1.name=two"});
    CHECK(single.realms.at(0).name == "one");
    CHECK(single.realms.at(0).resume.window == std::chrono::seconds(3));
    CHECK(single.realms.at(1).name == "two");
  }
}

TEST_CASE("a mistake in --set is named with its flag") {
  const std::pair<std::string, std::string> mistakes[] = {
      {"threads=many", R"(--set threads: threads: expected a whole number)"},
      {"limits.max_mesage=1", "--set limits.max_mesage: unknown key \"max_mesage\" in limits: did"},
      {"limts.max_message=1", "--set limts.max_message: unknown key \"limts\": did you mean"},
      {"listener.0.metrics=no", "--set listener.0.metrics: listener.metrics: expected true or"},
      {"listener.metrics=true", "--set listener.metrics: there are 2 [[listener]] tables"},
      {"listener.3.url=x", "--set listener.3.url: [[listener]] tables count from 0"},
      {"realm[cafe].name=x", "--set realm[cafe].name: no [[realm]] is named \"cafe\""},
      {"realm[0]=x", "--set realm[0]: expected a key after"},
      {"threads.x=1", "--set threads.x: threads is a value"},
      {"data_dir=", "--set data_dir: data_dir: expected a string that is not empty"},
      {"data_dir=\xff", "--set data_dir: expected UTF-8"},
      {"threads", "--set number 1: expected KEY=VALUE"},
      {"a..b=1", "--set number 1: expected KEY=VALUE"}};
  for (const auto& [assignment, start] : mistakes) {
    CHECK(refusal_of({assignment}).substr(0, start.size()) == start);
  }
}

TEST_CASE("no mistake in --set repeats a secret") {
  for (const char* assignment :
       {"realm.0.user.ticket:hunter2", "realm.0.user.tiket=hunter2", "realm.0.user.ticket=hunter2",
        "realm.0.user={ticket=hunter2}", "realm.0.user.ticket=['hunter2']",
        "cluster.nats=ftp://me:hunter2@host", "cluster={token=hunter2}", "ticket hunter2=="}) {
    const std::string refusal = refusal_of({assignment});
    CHECK(refusal.starts_with("--set "));
    CHECK_MESSAGE(refusal.find("hunter2") == std::string::npos, refusal);
  }
}

TEST_CASE("--set reaches the tables of --listen and --realm, or says that they replace its own") {
  const RouterOptions flags{.listen = {"ws://127.0.0.1:2"}, .realms = {"shop"}};
  const Assignments both{"listener.metrics=false", "realm.rate_limit.messages=100"};
  const Config config = overridden("", both, flags);
  CHECK(to_string(config.listeners.at(0).url).starts_with("ws://127.0.0.1:2"));
  CHECK_FALSE(config.listeners.at(0).routes.metrics);
  CHECK(config.realms.at(0).name == "shop");
  CHECK(config.realms.at(0).rate_limit.messages == 100);

  const auto outcome_of = [&](const std::string& assignment) {
    const auto parsed = parse_config(kTwoOfEach, "file", flags, Assignments{assignment});
    return parsed ? "accepted" : parsed.error().message;
  };
  CHECK(outcome_of("listener.1.metrics=false") == "accepted");
  CHECK(outcome_of("realm.shop.resume.window=5m") == "accepted");
  CHECK(outcome_of("listener.0.metrics=false") ==
        "--set listener.0.metrics: it would have no effect, because --listen replaces this "
        "[[listener]]");
  CHECK(outcome_of("realm.1.resume.window=5m") ==
        "--set realm.1.resume.window: it would have no effect, because --realm replaces this "
        "[[realm]]");
}

}  // namespace
}  // namespace spillway::config
