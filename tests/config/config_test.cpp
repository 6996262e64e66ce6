#include "config/config.hpp"

#include <doctest/doctest.h>

#include <fstream>

#include "config/units.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::config {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;

Config loaded(const RouterOptions& options) {
  auto config = load_config(options);
  const std::string failure = config ? "" : config.error().message;
  REQUIRE(failure == "");
  return *config;
}

doctest::String failure_of(const RouterOptions& options) {
  const auto config = load_config(options);
  return config ? "accepted" : config.error().message.c_str();
}

doctest::String failure_in(const std::string& text) { return failure_of({.config = text}); }

TEST_CASE("without a configuration there is one realm and no listener") {
  const Config config = loaded({});
  REQUIRE(config.realms.size() == 1);
  CHECK(config.realms[0].name == "realm1");
  CHECK(config.listeners.empty());
  CHECK_FALSE(config.data_dir_was_named);
}

TEST_CASE("every key reaches its own setting") {
  const Config config = loaded({.config = R"(
    data_dir = "here"
    threads = 3
    spread_after = 4
    shutdown_timeout = "5s"
    overflow = {memory = "6MiB", disk = "0B"}
    [limits]
    max_message = "7KiB"
    max_nesting = 8
    max_uri_length = 99
    max_subscriptions = 10
    max_registrations = 11
    max_pending_calls = 12
    max_connections = 13
    hello_timeout = "14ms"
    ping_interval = 0
    ping_timeout = "16m"
    [[listener]]
    url = "tcp://0.0.0.0:17"
    ping_raw_sockets = true
    [[realm]]
    name = "a"
    open = true
    strict_uris = true
    [realm.slow_client]
    policy = "conflate"
    max_events = 18
    max_bytes = "19B"
    max_age = "20h"
    client_may_choose = false
    [[realm]]
    name = "b"
    open = true
    sequential_ids = true
  )"});
  CHECK(config.data_dir == "here");
  CHECK(config.data_dir_was_named);
  CHECK(config.threads == 3);
  CHECK(config.spread_after == 4);
  CHECK(config.shutdown_timeout == 5s);
  CHECK(config.overflow_memory == 6 << 20);
  CHECK(config.overflow_disk == 0);
  CHECK(config.limits.max_message == 7 << 10);
  CHECK(config.limits.max_nesting == 8);
  CHECK(config.limits.max_uri_length == 99);
  CHECK(config.limits.max_subscriptions == 10);
  CHECK(config.limits.max_registrations == 11);
  CHECK(config.limits.max_pending_calls == 12);
  CHECK(config.limits.max_connections == 13);
  CHECK(config.limits.hello_timeout == 14ms);
  CHECK(config.limits.ping_interval == 0ms);
  CHECK(config.limits.ping_timeout == 16min);
  CHECK(config.listeners.at(0).url.port == 17);
  CHECK(config.listeners.at(0).ping_raw_sockets);
  const auto& a = config.realms.at(0);
  CHECK((a.name == "a" && a.open && a.strict_uris && !a.sequential_ids && !a.client_may_choose));
  CHECK(a.slow_client.policy == Policy::conflate);
  CHECK(a.slow_client.max_events == 18U);
  CHECK(a.slow_client.max_bytes == 19U);
  CHECK(a.slow_client.max_age == 20h);
  const auto& b = config.realms.at(1);
  CHECK((b.name == "b" && !b.strict_uris && b.sequential_ids && b.client_may_choose));
  CHECK(b.slow_client.policy == Policy::notify);
}

TEST_CASE("the sample configuration loads, and states the real defaults") {
  const Config sample = loaded({.config_file = "examples/spillway.toml"});
  const auto settings = [](const Config& c) {
    const auto& l = c.limits;
    return std::tie(c.data_dir, c.threads, c.spread_after, c.shutdown_timeout, c.overflow_memory,
                    c.overflow_disk, l.max_message, l.max_nesting, l.max_uri_length,
                    l.max_subscriptions, l.max_registrations, l.max_pending_calls,
                    l.max_connections, l.hello_timeout, l.ping_interval, l.ping_timeout);
  };
  CHECK(settings(sample) == settings(Config{}));
  CHECK(to_string(sample.listeners.at(0).url) == kDefaultUrl);
}

TEST_CASE("sizes are read as people type them") {
  CHECK(parse_size("256 MiB") == 256U << 20);
  CHECK(parse_size("1.5GiB") == 3U << 29);
  CHECK(parse_size("10MB") == 10'000'000U);
  CHECK(parse_size(" 4 kib ") == 4096U);
  CHECK(parse_size("1.1kB") == 1100U);
  CHECK(parse_size("512 bytes") == 512U);
  for (const char* text : {"", "256", "MiB", "64M", "-1MB", "1,5GiB", "1.2.3MB", "1e3MB", "0.1B",
                           "1GiB 2MiB", "5s", "inf MB"}) {
    CAPTURE(std::string{text});
    CHECK_FALSE(parse_size(text));
  }
}

TEST_CASE("durations are read as people type them") {
  CHECK(parse_duration("500ms") == 500ms);
  CHECK(parse_duration("7d") == 168h);
  CHECK(parse_duration("0.25 s") == 250ms);
  CHECK(parse_duration("5 Minutes") == 5min);
  CHECK(parse_duration("1h30m") == 90min);
  for (const char* text : {"", "30", "1M", "1h30", "1s1s", "1m1h", "0.1ms", "-1s", "1:30", "1MB"}) {
    CAPTURE(std::string{text});
    CHECK_FALSE(parse_duration(text));
  }
}

TEST_CASE("an unknown key is an error with its line, and with advice") {
  CHECK(failure_in("\nthreds = 2") == R"(config:2:1: unknown key "threds": did you mean threads?)");
  CHECK(failure_in("[overflow]\nzebra = 1\nant = 1") ==
        R"(config:2:1: unknown key "zebra" in overflow: expected one of memory, disk)");
  CHECK(failure_in("[[realm]]\nthreads = 2") == Contains("belongs at the top of the file"));
  CHECK(failure_in("[[realm]]\n[realm.slow_client]\nopen = true") ==
        Contains("belongs directly under [[realm]]"));
}

TEST_CASE("a misspelt key is reported, not what its absence causes") {
  CHECK(failure_in("[realm.slow_client]\npolicy = 'conflate'\nmax-events = 1") ==
        Contains("did you mean max_events?"));
  CHECK(failure_of({.config = "[[realms]]\nopen = true", .listen = {"ws://0.0.0.0:1"}}) ==
        Contains("did you mean realm?"));
}

TEST_CASE("a wrong value is an error with its line, and with what was expected") {
  CHECK(failure_in("threads = '4'") ==
        R"(config:1:11: threads: expected a whole number from 0 to 1024, not "4")");
  CHECK(failure_in("[limits]\nmax_message = '2GiB'") ==
        R"(config:2:15: limits.max_message: expected from 512B to 1GiB, not "2GiB")");
  CHECK(failure_in("threads = -1") == Contains("not -1"));
  CHECK(failure_in("data_dir = ''") == Contains("not empty"));
  CHECK(failure_in("overflow.memory = 256") == Contains("expected a size such as"));
  CHECK(failure_in("overflow.disk = '99999999999999999999999TiB'") == Contains("from 0B to"));
  CHECK(failure_in("shutdown_timeout = 10") == Contains("expected a duration such as"));
  CHECK(failure_in("shutdown_timeout = '99999999999999999999d'") == Contains("to 3650d"));
  CHECK(failure_in("limits.max_uri_length = 65536") == Contains("to 65535"));
  CHECK(failure_in("limits.max_nesting = 1001") == Contains("to 1000"));
  CHECK(failure_in("[[limits]]") == Contains("expected one table, [limits]"));
  CHECK(failure_in("realm = ['a']") == Contains("expected a table, [[realm]]"));
  CHECK(failure_in("[[realm]]\nopen = 'yes'") == Contains("2:8: realm.open: expected true or"));
  CHECK(failure_in("[[realm]]\nname = 'a b'") == Contains("2:8: bad realm name"));
  CHECK(failure_in("[[listener]]\nurl = 'http://a'") == Contains("2:7: bad URL"));
  CHECK(failure_in("[realm.slow_client]\npolicy = 'drop'") == Contains("2:10: unknown policy"));
  CHECK(failure_in("[realm.slow_client]\npolicy = 'conflate'") == Contains("set max_events"));
  CHECK(failure_in("\n\nthreads = = 1") == Contains("config:3:"));
}

TEST_CASE("an error shows no login to NATS, and no key that should have been in a list") {
  for (const char* key : {"password", "token"}) {
    CHECK(failure_in("[cluster]\n" + std::string(key) + " = 24680246802468024680246") ==
          Contains("is every string in quotes"));
  }
  CHECK(failure_in("[[realm]]\n[[realm.user]]\npublic_keys = '24680'") ==
        R"(config:3:15: realm.user.public_keys: expected a list, as in ["a", "b"])");
#ifdef SPILLWAY_CLUSTER
  CHECK(failure_in("[cluster]\nnats = 'nats://ada:24680@127.0.0.1:1'") ==
        R"(config:2:8: cluster.nats: expected a list, as in ["a", "b"])");
#endif
}

TEST_CASE("flags override the file, which still describes a realm or listener that they name") {
  const Config config = loaded({.config = R"(
    data_dir = "file"
    threads = 3
    listener = [{url = "ws://0.0.0.0:1"}, {url = "tcp://localhost:2", ping_raw_sockets = true}]
    realm = [{name = "dropped"}, {name = "kept", strict_uris = true}])",
                                .listen = {"tcp://localhost:2", "unix:///run/a.sock"},
                                .realms = {"new", "kept"},
                                .data_dir = "flag",
                                .threads = 0});
  CHECK(config.data_dir == "flag");
  CHECK(config.threads == 0);
  REQUIRE(config.listeners.size() == 2);
  CHECK((config.listeners[0].ping_raw_sockets && !config.listeners[1].ping_raw_sockets));
  REQUIRE(config.realms.size() == 2);
  CHECK((config.realms[0].name == "new" && !config.realms[0].strict_uris));
  CHECK((config.realms[1].name == "kept" && config.realms[1].strict_uris));
  CHECK(failure_of({.threads = 5000}) == Contains("from 0 to 1024"));
  CHECK(failure_of({.listen = {"8080"}}) == Contains("bad URL"));
  CHECK(failure_of({.realms = {""}}) == Contains("bad realm name"));
}

TEST_CASE("only an open realm is served beyond this machine") {
  const std::string realms = "[[realm]]\nname = 'a'\nopen = true\n[[realm]]\nname = 'b'";
  const std::vector<std::string> listen{"ws://127.0.0.1:1", "ws://0.0.0.0:2"};
  CHECK(failure_of({.listen = listen}) == Contains("set `open = true`"));
  CHECK(failure_of({.config = realms, .listen = listen}) == Contains(R"(config:5:8: realm "b")"));
  CHECK(failure_of({.config = realms, .listen = listen, .realms = {"a"}}) == "accepted");
  CHECK(failure_of({.config = realms, .listen = listen, .realms = {"c"}}) == Contains("open"));
}

TEST_CASE("a realm or an address may be named only once") {
  CHECK(failure_in("[[realm]]\n[[realm]]") == R"(config:2:1: duplicate realm "realm1")");
  CHECK(failure_in("[[listener]]\n[[listener]]\nurl = 'tcp://127.0.0.1:8080'") ==
        Contains("3:7: duplicate listener"));
  CHECK(failure_of({.realms = {"a", "a"}}) == Contains("duplicate realm"));
  CHECK(failure_of({.listen = {"unix:///a", "unix:///a"}}) == Contains("duplicate listener"));
  CHECK(loaded({.listen = {"ws://127.0.0.1:0", "ws://127.0.0.1:0"}}).listeners.size() == 2);
}

TEST_CASE("a file is read as Windows saves it, and named in a failure") {
  const test::ScratchDirectory directory;
  const auto path = directory.path() / "a.toml";
  const auto holding = [&](std::string_view bytes) {
    std::ofstream{path, std::ios::binary} << bytes;
    return RouterOptions{.config_file = path};
  };
  CHECK(failure_of({.config_file = path}) == Contains("a.toml: No such file"));
  CHECK(failure_of({.config_file = directory.path()}) == Contains("Is a directory"));
  CHECK(loaded(holding("\xef\xbb\xbfthreads = 2\r\ndata_dir = 'd'\r\n")).data_dir == "d");
  CHECK(failure_of(holding({"\xff\xfet\0h\0", 6})) == Contains("a.toml:1: expected UTF-8"));
  CHECK(failure_of(holding({"t\0h\0", 4})) == Contains("a.toml:1: expected UTF-8"));
  CHECK(failure_of(holding("\n# caf\xe9\n")) == Contains("a.toml:2: expected UTF-8"));
  CHECK(failure_of(holding(std::string(17 << 20, '\n'))) == Contains("limit of 16MiB"));
  CHECK(failure_of({.config_file = path, .config = "threads = 1"}) == Contains("not both"));
}

TEST_CASE("a secret's file is read as Windows saves it") {
  const test::ScratchDirectory directory;
  const auto path = directory.path() / "ticket";
  const std::string text =
      "[[realm]]\n[[realm.user]]\nauthid = 'ada'\nrole = 'trusted'\nticket_file = '" +
      path.string() + "'";
  std::ofstream{path, std::ios::binary} << "\xef\xbb\xbfsesame\r\n";
  CHECK(loaded({.config = text}).realms.at(0).auth.users.at("ada").ticket == "sesame");
  std::ofstream{path, std::ios::binary} << "\xef\xbb\xbf\r\n";
  CHECK(failure_in(text) == Contains("is empty"));
}

}  // namespace
}  // namespace spillway::config
