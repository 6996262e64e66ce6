#include <doctest/doctest.h>

#include <numeric>
#include <spillway/router.hpp>

#include "../../examples/demo/relay.hpp"
#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct ReconnectRig {
  Router start(const std::string& url) const {
    return Router({.listen = {url}, .data_dir = scratch.path() / "data", .threads = 2});
  }
  Client connect(const std::string& url, std::chrono::milliseconds ping_after) {
    return Client::connect(
        url, {.reconnect = ReconnectOptions{
                  .first_pause = 1ms,
                  .longest_pause = 20ms,
                  .ping_after = ping_after,
                  .on_disconnect = [this](const SessionEnd& end, auto) { losses.add(end.message); },
                  .on_reconnect = returns.sink()}});
  }
  void subscribe(Client& client) {
    client.on_gap(gaps.sink());
    client.subscribe("news", [this](const Event& event) { seen.add(event.args().at(0)); });
  }
  void publish(Router& router, int count) {
    Client publisher = router.connect();
    while (count-- > 0) publisher.publish("news", published++, {}, {.acknowledge = count == 0});
  }
  void check_that_all_came_once() const {
    std::vector<int> expected(static_cast<std::size_t>(published));
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(seen.wait_for(expected.size()) == expected);
    CHECK(gaps.size() == 0);
    CHECK(returns.first());
  }

  ScratchDirectory scratch;
  int published = 0;
  Collector<int> seen;
  Collector<Gap> gaps;
  Collector<std::string> losses;
  Collector<bool> returns;
};

TEST_CASE_FIXTURE(ReconnectRig, "a client notices a half-open connection, and misses nothing") {
  Router router = start("ws://127.0.0.1:0");
  demo::Relay relay(router.urls().front());
  Client client = connect(relay.url(), 500ms);
  subscribe(client);
  client.register_procedure("echo", [](const Invocation& call) { call.reply(call.args()); });
  publish(router, 100);
  seen.wait_for(100);
  relay.fail();
  publish(router, 100);
  CHECK(losses.first() == "the router did not answer a ping in time");
  relay.mend();
  publish(router, 100);
  check_that_all_came_once();
  CHECK(router.connect().call("echo", 7).value() == 7);
}

TEST_CASE_FIXTURE(ReconnectRig, "a provider owns its topic again after a restart of the router") {
  const std::string url = "unix://" + (scratch.path() / "socket").string();
  Collector<std::string> turns;
  std::optional<Router> router = start(url);
  Client client = connect(url, 0ms);
  client.provide("leader",
                 [&](const Offer& offer) {
                   offer.accept([&](auto) { turns.add("start"); },
                                [&](auto) { turns.add("stop"); });
                 },
                 {.match = ProvideOptions::Match::exact, .standing = true});
  turns.first();
  router.reset();
  router = start(url);
  CHECK(turns.wait_for(3) == std::vector<std::string>{"start", "stop", "start"});
}

TEST_CASE("a client logs in again with a renewed secret, and outlasts a failure to get one") {
  Collector<std::string> tickets;
  Collector<bool> returns;
  Collector<std::exception_ptr> thrown;
  Router router({.config = R"([[realm]]
                              role = [{name = "clerk", resume = true}]
                              authenticator = [{callback = true, methods = ["ticket"]}])",
                 .listen = {"ws://127.0.0.1:0"},
                 .authenticate = [&](const LoginRequest& login) -> std::optional<Principal> {
                   tickets.add(login.ticket);
                   return Principal{.role = "clerk"};
                 }});
  demo::Relay relay(router.urls().front());
  const auto renew = [tries = 0]() mutable {
    if (++tries == 1) throw std::runtime_error("the provider is down");
    return std::string("second");
  };
  const Client client = Client::connect(
      relay.url(),
      {.authid = "ada",
       .authmethod = "ticket",
       .secret = "first",
       .on_handler_error = thrown.sink(),
       .reconnect = ReconnectOptions{.first_pause = 1ms,
                                     .ping_after = 500ms,
                                     .on_disconnect = [&](auto&, auto) { relay.mend(); },
                                     .on_reconnect = returns.sink(),
                                     .renew_secret = renew}});
  relay.fail();
  returns.first();
  CHECK(tickets.wait_for(2).at(1) == "second");
  CHECK_THROWS_WITH(std::rethrow_exception(thrown.first()), "the provider is down");
}

TEST_CASE("a client in process ends with its router, even if it is asked to reconnect") {
  Collector<SessionEnd> ends;
  Router router;
  const Client client = router.connect({.on_end = ends.sink(), .reconnect = ReconnectOptions{}});
  router.shutdown();
  CHECK(ends.first().reason == "wamp.close.system_shutdown");
}

}  // namespace
}  // namespace spillway::test
