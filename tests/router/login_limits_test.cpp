// The bounds on logins, and on connections that are on their way to a realm.
#include "auth_rig.hpp"
#include "router/arrival_queue.hpp"
#include "router/shared_query.hpp"

namespace spillway::test {
namespace {

using policy::LoginBudget;

const std::string kTicketUsers = R"(
  user = [{ authid = "ada", role = "member", ticket = "a" },
          { authid = "bob", role = "member", ticket = "b" }]
  role = [{ name = "member" }]
)";

// A budget whose evictions happen when the test says so.
struct SmallBudget {
  void run_evictions() {
    for (const auto& task : std::exchange(tasks, {})) task();
  }

  std::vector<std::function<void()>> tasks;
  LoginBudget budget{100'000};
  LoginBudget::Account account{
      budget, [this](std::function<void()> task) { tasks.push_back(std::move(task)); }};
};

TEST_CASE_FIXTURE(SmallBudget, "the login budget evicts the largest claim, and the oldest first") {
  std::string evicted;
  std::map<char, LoginBudget::Claim> claims;
  const auto claim = [&](char name, std::size_t bytes) {
    claims.try_emplace(name, account, [&, name] { evicted += name; }).first->second.resize(bytes);
  };
  claim('a', 20'000);
  claim('b', 40'000);
  claim('c', 40'000);
  CHECK(tasks.empty());
  claim('d', 1);
  claim('e', 45'000);
  run_evictions();
  CHECK(evicted == "be");
  claim('b', 10);
  CHECK(budget.used() == 60'001);

  claim('f', 45'000);
  claims.clear();
  run_evictions();
  CHECK(evicted == "be");
  CHECK(budget.used() == 0);
  CHECK(budget.evictions() == 3);

  claim('g', 1'000'000);
  CHECK(tasks.empty());
}

TEST_CASE_FIXTURE(SmallBudget, "large logins in one realm make way for a small one in another") {
  AuthRealmFixture crowded(kTicketUsers);
  AuthRealmFixture quiet(kTicketUsers);
  crowded.auth_service.set_budget(account);
  quiet.auth_service.set_budget(account);
  const Value objects(600, Value::object());
  for (int count = 0; count < 2; ++count) {
    say_hello(crowded.from("192.0.2.1:1"),
              {{"authid", "ada"}, {"authmethods", {"ticket"}}, {"authextra", {{"x", objects}}}});
  }
  REQUIRE(tasks.empty());

  FakeClient& small = quiet.from("192.0.2.2:1");
  say_hello(small, {{"authid", "bob"}, {"authmethods", {"ticket"}}, {"x", std::string(2000, 'x')}});
  run_evictions();
  CHECK(outcome(crowded.clients.front()) == kTryAgain);
  CHECK_FALSE(crowded.clients.back().close_request);
  REQUIRE(small.next()[0] == 4);
  small.send_message({5, "b", Value::object()});
  CHECK(outcome(small) == "member");
  crowded.clients.back().disconnect();
  CHECK(budget.used() == 0);
}

TEST_CASE("an authid has at most max_connections_per_authid sessions") {
  AuthRealmFixture rig(kTicketUsers);
  rig.limits.max_connections_per_authid = 2;
  CHECK(rig.try_ticket("ada", "a") == "member");
  CHECK(rig.try_ticket("ada", "a") == "member");
  CHECK(rig.try_ticket("ada", "wrong") == kDenied);
  rig.reload(kTicketUsers);
  CHECK(rig.try_ticket("ada", "a") == "spillway.error.limit_exceeded");
  CHECK(rig.try_ticket("bob", "b") == "member");
  rig.clients.front().disconnect();
  CHECK(rig.try_ticket("ada", "a") == "member");
  CHECK(rig.try_ticket("ada", "a") == "spillway.error.limit_exceeded");
}

TEST_CASE("a session that a reload renames no longer counts for its old authid") {
  AuthRealmFixture rig("");
  rig.limits.max_connections_per_authid = 1;
  const FakeClient& unproven = rig.join(R"({"roles": {}, "authid": "ada"})");
  rig.reload(kTicketUsers + "auth.anonymous = 'member'");
  REQUIRE_FALSE(unproven.close_request);
  CHECK(rig.try_ticket("ada", "a") == "member");
}

TEST_CASE_FIXTURE(SmallBudget, "arrivals wait for their thread, and the smallest goes first") {
  router::ArrivalQueue queue(account);
  std::string history;
  std::deque<std::function<void()>> in_transit;
  const auto add = [&](char name, std::size_t bytes) {
    const auto send = [&, name](std::function<void()> on_handled) {
      history += name;
      in_transit.push_back(std::move(on_handled));
    };
    queue.add(bytes, send, [&, name] { history += {'-', name}; });
  };
  add('a', router::ArrivalQueue::kWindow);
  add('b', 50'000);
  add('c', 49'500);
  add('d', 900);
  add('e', 100);
  run_evictions();
  CHECK(history == "a-b");
  in_transit.front()();
  CHECK(history == "a-bdec");
  CHECK(budget.used() == 0);
}

TEST_CASE("requests that come during a query of the realms share the next one") {
  using router::SharedQuery;
  ManualClock clock;
  std::deque<transports::HttpResponder> queries;
  SharedQuery query(clock.timers, [&](const auto& respond) { queries.push_back(respond); });
  std::map<std::string, std::size_t> answers;
  for (std::size_t count = 0; count < SharedQuery::kMaxWaiting + 2; ++count) {
    query.add([&](const transports::HttpResponse& response) { ++answers[response.body]; });
  }
  REQUIRE(queries.size() == 1);
  queries[0]({.body = "first"});
  REQUIRE(queries.size() == 2);
  queries[1]({.body = "second"});
  clock.advance({});
  CHECK(queries.size() == 2);
  CHECK(answers == decltype(answers){{"first", 1},
                                     {"second", SharedQuery::kMaxWaiting},
                                     {"this route is at its limit of 1024 requests\n", 1}});
}

}  // namespace
}  // namespace spillway::test
