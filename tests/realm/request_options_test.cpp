// The options that limit who gets a request, or how many calls a callee gets at once.
#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

constexpr std::string_view kCancelableCallee = R"({"roles": {"callee": {"features": {
    "call_canceling": true, "progressive_call_results": true, "progressive_call_invocations": true,
    "registration_revocation": true}}}})";

struct CallsToWork : RealmFixture {
  // Returns the request's id.
  std::uint64_t begin_call(const Value& options = Value::object()) {
    caller.send_message({48, ++caller.last_request, options, "work"});
    return caller.last_request;
  }
  static Value next_invocation(FakeClient& callee) {
    const Value message = callee.next();
    REQUIRE(message[0] == 68);
    return message[1];
  }
  bool is_refused_as_busy() { return caller.call_error("work") == "spillway.error.limit_exceeded"; }

  FakeClient& caller = join();
};

TEST_CASE_FIXTURE(RealmFixture, "a publication is filtered by any attribute of a session") {
  auto &publisher = join(), &subscriber = join();
  realm.find(subscriber.id)->attributes =
      json(R"({"department": "sales", "teams": ["red", "blue"], "level": 3, "admin": false,
               "authmethod": "ticket"})");
  subscriber.subscribe("a");
  const std::initializer_list<std::pair<const char*, bool>> cases{
      {R"({"exclude_department": ["legal", "sales"]})", false},
      {R"({"exclude_department": ["legal"]})", true},
      {R"({"eligible_department": ["sales"]})", true},
      {R"({"eligible_department": ["legal"]})", false},
      {R"({"eligible_department": []})", false},
      {R"({"eligible_department": null})", true},
      {R"({"eligible_country": ["se"]})", false},
      {R"({"exclude_country": ["se"]})", true},
      {R"({"eligible_teams": ["blue"]})", true},
      {R"({"eligible_teams": ["blue"], "exclude_teams": ["red"]})", false},
      {R"({"eligible_department": ["sales"], "eligible_level": [2]})", false},
      {R"({"eligible_level": [3.0], "eligible_admin": [false]})", true},
      {R"({"exclude_level": ["3"]})", false},
      {R"({"eligible_authmethod": ["ticket"]})", false},
      {R"({"exclude_authmethod": ["anonymous"]})", false},
      {R"({"eligible_me": ["x"], "exclude_me": false})", false}};
  for (const auto& [text, is_admitted] : cases) {
    Value options = json(text);
    INFO(options.dump());
    options["retain"] = true;
    realm.broker().retained().forget("a");
    publisher.publish("a", {1}, options);
    CHECK(subscriber.inbox.size() == (is_admitted ? 1 : 0));
    subscriber.inbox.clear();
    subscriber.subscribe("a", {{"get_retained", true}});
    CHECK(subscriber.inbox.size() == (is_admitted ? 1 : 0));
    subscriber.inbox.clear();

    // The form that is stored, and sent to other nodes.
    const auto recipient_filter = realm::RecipientFilter::from(options);
    const auto copy = realm::RecipientFilter::from(recipient_filter->to_value());
    REQUIRE(copy);
    CHECK(*copy == *recipient_filter);
  }
}

TEST_CASE_FIXTURE(RealmFixture, "an option that cannot be honoured is refused by its name") {
  FakeClient& client = join();
  join().register_procedure("a");
  const std::initializer_list<std::tuple<int, const char*, const char*>> cases{
      {16, "exclude_department", R"("sales")"},
      {16, "eligible_department", "[{}]"},
      {16, "rkey", R"("x")"},
      {32, "nkey", R"("x")"},
      {48, "rkey", R"("x")"},
      {48, "runmode", R"("partition")"},
      {48, "runon", R"("all")"},
      {48, "exclude", "[1]"},
      {48, "eligible", "[]"},
      {48, "eligible_authrole", R"(["x"])"},
      {64, "nkey", R"("x")"},
      {64, "concurrency", "0"},
      {64, "concurrency", R"("2")"},
      {64, "concurrency", "-1"},
      {64, "force_reregister", "1"}};
  for (const auto& [type, name, value] : cases) {
    const Value answer = client.ask(type, Value{{name, json(value)}, {"acknowledge", true}}, "a");
    INFO(answer.dump());
    CHECK(answer[4] == "wamp.error.invalid_argument");
    CHECK(answer[5][0].get<std::string>().find(name) != std::string::npos);
  }
}

TEST_CASE_FIXTURE(RealmFixture, "a publication may filter by a bounded number of attributes") {
  FakeClient& publisher = join();
  Value options{{"acknowledge", true}};
  for (std::size_t index = 0; index < realm::RecipientFilter::kMaxAttributes; ++index) {
    options["exclude_" + std::to_string(index)] = {"x"};
  }
  CHECK(publisher.ask(16, options, "a")[0] == 17);
  options["exclude_more"] = {"x"};
  CHECK(publisher.ask(16, options, "a")[4] == "wamp.error.invalid_argument");
}

TEST_CASE_FIXTURE(CallsToWork,
                  "options that limit nothing are accepted, and the hash is passed on") {
  const Value options = json(R"({"transaction_hash": "abc", "forward_for": [], "exclude": [],
      "exclude_me": true, "caller": 1, "rkey": null, "_custom": 1})");
  FakeClient& other = join();
  other.register_procedure("work", options);
  other.subscribe("a", options);
  begin_call(options);
  CHECK(other.next()[3] == json(R"({"transaction_hash": "abc"})"));
  caller.publish("a", {1}, options);
  CHECK(other.next()[3] == json(R"({"transaction_hash": "abc"})"));
}

TEST_CASE_FIXTURE(CallsToWork,
                  "force_reregister takes a procedure from every callee, who are notified") {
  auto &modern = join(kCancelableCallee), &plain = join(), &successor = join();
  const auto old_id = modern.register_procedure("work", {{"invoke", "first"}});
  plain.register_procedure("work", {{"invoke", "first"}});
  const std::uint64_t pending = begin_call();
  const Value invocation = next_invocation(modern);
  CHECK(successor.ask(64, Value{{"force_reregister", false}}, "work")[4] ==
        "wamp.error.procedure_already_exists");

  successor.register_procedure("work", {{"force_reregister", true}});
  CHECK(modern.next() ==
        Value{67, 0, {{"registration", old_id}, {"reason", "wamp.error.unregistered"}}});
  CHECK(plain.received_nothing());
  begin_call();
  next_invocation(successor);
  modern.send_message({70, invocation, Value::object()});
  CHECK(caller.next()[1] == pending);
}

TEST_CASE_FIXTURE(CallsToWork, "a session at its limit may force its own procedure again") {
  limits.max_registrations = 1;
  FakeClient& callee = join();
  const auto first = callee.register_procedure("work", {{"force_reregister", true}});
  const auto second = callee.register_procedure("work", {{"force_reregister", true}});
  CHECK(first != second);
  begin_call();
  CHECK(callee.next()[2] == second);
}

TEST_CASE_FIXTURE(CallsToWork, "a callee gets no more invocations at once than its concurrency") {
  FakeClient& callee = join(kCancelableCallee);
  callee.register_procedure("work", {{"concurrency", 2}});
  begin_call({{"receive_progress", true}});
  begin_call();
  const Value first = next_invocation(callee);
  next_invocation(callee);
  callee.send_message({70, first, {{"progress", true}}});
  caller.next();
  CHECK(is_refused_as_busy());

  SUBCASE("result") { callee.send_message({70, first, Value::object()}); }
  SUBCASE("error") { callee.send_message({8, 68, first, Value::object(), "app.failed"}); }
  SUBCASE("interrupt") {
    caller.send_json(R"([49, 1, {"mode": "killnowait"}])");
    CHECK(callee.next()[0] == 69);
  }
  caller.next();
  begin_call();
  next_invocation(callee);
  CHECK(is_refused_as_busy());
}

TEST_CASE_FIXTURE(CallsToWork, "a callee that cannot be interrupted is busy until it answers") {
  FakeClient& callee = join();
  callee.register_procedure("work", {{"concurrency", 1}});
  begin_call({{"timeout", 10}});
  const Value invocation = next_invocation(callee);
  clock.advance(std::chrono::milliseconds(10));
  CHECK(caller.next_error() == "wamp.error.timeout");
  CHECK(is_refused_as_busy());
  callee.send_message({70, invocation, Value::object()});
  begin_call();
  next_invocation(callee);
}

TEST_CASE_FIXTURE(CallsToWork, "a skipped progressive invocation does not keep its callee busy") {
  FakeClient& callee = join(kCancelableCallee);
  callee.register_procedure("work", {{"concurrency", 1}});
  caller.send_message({49, begin_call({{"progress", true}}), {{"mode", "skip"}}});
  next_invocation(callee);
  begin_call();
  next_invocation(callee);
}

TEST_CASE("a busy callee is skipped only where the registration balances load") {
  for (const std::string invoke : {"roundrobin", "random", "first", "last"}) {
    INFO(invoke);
    CallsToWork calls;
    auto &one = calls.join(), &other = calls.join();
    one.register_procedure("work", {{"invoke", invoke}, {"concurrency", 1}});
    other.register_procedure("work", {{"invoke", invoke}, {"concurrency", 3}});
    for (int call = 0; call < 6; ++call) calls.begin_call();
    CHECK(one.inbox.size() == (invoke == "last" ? 0 : 1));
    CHECK(other.inbox.size() == (invoke == "first" ? 0 : 3));
    CHECK(calls.caller.inbox.size() == 6 - one.inbox.size() - other.inbox.size());
    CHECK(calls.caller.next_error() == "spillway.error.limit_exceeded");
  }
}

}  // namespace
}  // namespace spillway::test
