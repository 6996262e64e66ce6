// The host's callbacks and Router::reload(), through the public API.
#include "support/suite.hpp"

namespace spillway::test {
namespace {

using doctest::Contains;

const std::string kByCallback = R"([[realm]]
  role = [{name = "clerk", authorizer_callback = true}]
  authenticator = [{callback = true, methods = ["ticket"], forward_errors = true}])";

std::optional<Principal> by_ticket(const LoginRequest& login) {
  if (login.ticket == "throw") throw std::runtime_error("no database");
  if (login.ticket == "later") throw Error("wamp.error.unavailable");
  if (login.ticket == "old") throw Error("app.error.expired");
  if (login.ticket != "open") return std::nullopt;
  return Principal{.role = "clerk", .authid = login.authid + "@" + login.realm};
}

TEST_CASE("the host's callbacks decide, and routing goes on while one blocks") {
  Latch latch;
  Router router({.config = kByCallback,
                 .listen = {"tcp://127.0.0.1:0"},
                 .threads = 1,
                 .authenticate = by_ticket,
                 .authorize = [&](const AccessRequest& request) {
                   if (request.uri == "slow") latch.pass();
                   return Access{request.authid == "ada@realm1" && request.action == "call"};
                 }});
  const auto log_in = [&](const char* ticket) {
    return Client::connect(router.urls().front(),
                           {.authid = "ada", .authmethod = "ticket", .secret = ticket});
  };
  CHECK(error_of([&] { log_in("wrong"); }) == "wamp.error.authentication_denied");
  CHECK(error_of([&] { log_in("throw"); }) == "wamp.error.authentication_denied");
  CHECK(error_of([&] { log_in("later"); }) == "wamp.error.unavailable");
  CHECK(error_of([&] { log_in("old"); }) == "app.error.expired");

  Client ada = log_in("open");
  CHECK(error_of([&] { publish_acknowledged(ada, "news"); }) == "wamp.error.not_authorized");
  auto pending = ada.call_async("slow");
  latch.wait_for_arrival();
  Client host = router.connect();
  CHECK(host.call("wamp.session.count").args.at(0) == 2);
  latch.open();
  CHECK(error_of([&] { pending.get(); }) == "wamp.error.no_such_procedure");
}

TEST_CASE("a callback and its configuration need each other") {
  CHECK_THROWS_WITH(Router({.config = kByCallback}), Contains("RouterOptions::authenticate"));
  CHECK_THROWS_WITH(Router({.authenticate = by_ticket}), Contains("callback = true"));
}

TEST_CASE("an in-process client is trusted unless the host names its role") {
  Router router({.config = "[[realm]]\nrole = [{name = 'clerk'}]"});
  CHECK(error_of([&] { router.connect().call("wamp.session.count"); }) == "no error");
  CHECK(error_of([&] { router.connect({.authrole = "clerk"}).call("wamp.session.count"); }) ==
        "wamp.error.not_authorized");
  CHECK(error_of([&] { router.connect({.authrole = "king"}); }) == "wamp.error.no_such_role");
}

TEST_CASE("a reload adds and removes realms, or changes nothing and says why") {
  Collector<SessionEnd> ends;
  Router router({.config = "realm = [{name = 'a'}, {name = 'b'}]", .threads = 2});
  Client stays = router.connect({.realm = "a"});
  Client goes = router.connect({.realm = "b", .on_end = ends.sink()});
  CHECK_THROWS_WITH(router.reload("realm = [{nmae = 'c'}]"), Contains("unknown key"));
  CHECK(router.reload().empty());
  catch_up(goes);

  CHECK(router.reload("limits.max_nesting = 9\nrealm = [{name = 'a'}, {name = 'c'}]") ==
        std::vector<std::string>{"limits.max_nesting"});
  CHECK(ends.first().reason == "wamp.close.close_realm");
  CHECK(error_of([&] { router.connect({.realm = "b"}); }) == "wamp.error.no_such_realm");
  CHECK(router.connect({.realm = "c"}).is_joined());
  catch_up(stays);

  router.reload("realm = [{name = 'b'}]");
  CHECK(router.connect({.realm = "b"}).is_joined());
  router.shutdown();
  CHECK_THROWS_WITH(router.reload(), Contains("has stopped"));
}

}  // namespace
}  // namespace spillway::test
