#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view kEveryFeature = R"({"roles": {
    "caller": {"features": {"progressive_call_invocations": true, "payload_passthru_mode": true}},
    "callee": {"features": {"call_canceling": true, "progressive_call_results": true,
                            "progressive_call_invocations": true, "payload_passthru_mode": true,
                            "registration_revocation": true}}}})";

struct CallerAndCallee : RealmFixture {
  explicit CallerAndCallee(realm::Settings settings = {}) : RealmFixture(std::move(settings)) {}

  // Calls "p" under the id 7, and returns the invocation's details.
  Value invoke(const char* options) {
    caller.send_message({48, 7, json(options), "p"});
    return callee.next()[3];
  }

  FakeClient& caller = join(kEveryFeature);
  FakeClient& callee = join(kEveryFeature);
  std::uint64_t registration = callee.register_procedure("p");
};

TEST_CASE_FIXTURE(CallerAndCallee, "each cancel mode notifies the right parties") {
  invoke("{}");
  SUBCASE("skip") { caller.send_json(R"([49, 7, {"mode": "skip"}])"); }
  SUBCASE("killnowait") {
    caller.send_json(R"([49, 7, {"mode": "killnowait"}])");
    CHECK(callee.next() == json(R"([69, 1, {"mode": "killnowait"}])"));
  }
  SUBCASE("kill") {
    caller.send_json(R"([49, 7, {"mode": "kill"}])");
    CHECK(callee.next() == json(R"([69, 1, {"mode": "kill"}])"));
    CHECK(caller.received_nothing());
  }
  callee.send_json(R"([8, 68, 1, {}, "wamp.error.canceled"])");
  CHECK(caller.next_error() == "wamp.error.canceled");
  CHECK(caller.received_nothing());
  CHECK(callee.received_nothing());
}

TEST_CASE_FIXTURE(CallerAndCallee, "a timeout is in milliseconds, and runs between results") {
  CHECK(invoke(R"({"timeout": 50.5, "receive_progress": true})") ==
        json(R"({"receive_progress": true})"));
  clock.advance(milliseconds(50));
  callee.send_json(R"([70, 1, {"progress": true}, [1]])");
  CHECK(caller.next() == json(R"([50, 7, {"progress": true}, [1]])"));
  clock.advance(milliseconds(50));
  CHECK(caller.received_nothing());
  clock.advance(milliseconds(1));
  CHECK(caller.next_error() == "wamp.error.timeout");
  CHECK(callee.next()[0] == 69);
}

TEST_CASE("a realm can count timeouts in seconds") {
  CallerAndCallee pair({.call_timeout_unit = milliseconds(1000)});
  pair.invoke(R"({"timeout": 2})");
  pair.clock.advance(milliseconds(1999));
  CHECK(pair.caller.received_nothing());
  pair.clock.advance(milliseconds(1));
  CHECK(pair.caller.next_error() == "wamp.error.timeout");
}

TEST_CASE_FIXTURE(CallerAndCallee, "with forward_timeout, the callee enforces the timeout") {
  callee.register_procedure("q", {{"forward_timeout", true}});
  caller.send_json(R"([48, 7, {"timeout": 5}, "q"])");
  CHECK(callee.next()[3] == json(R"({"timeout": 5})"));
  clock.advance(milliseconds(100));
  CHECK(caller.received_nothing());
  CHECK(caller.ask(48, Value{{"timeout", "5"}}, "q")[4] == "wamp.error.invalid_argument");
}

TEST_CASE_FIXTURE(CallerAndCallee, "the parts of a progressive invocation share one id") {
  CHECK(invoke(R"({"progress": true, "disclose_me": true})")["progress"] == true);
  caller.send_json(R"([48, 7, {}, "p", [2]])");
  const Value last = callee.next();
  CHECK(last[1] == 1);
  CHECK(last[3]["caller"] == caller.id);
  CHECK_FALSE(last[3].contains("progress"));
}

TEST_CASE_FIXTURE(CallerAndCallee, "parts that come after the answer are discarded") {
  invoke(R"({"progress": true})");
  callee.send_json("[70, 1, {}]");
  CHECK(caller.next()[0] == 50);
  caller.send_json(R"([48, 7, {"progress": true}, "p"])");
  caller.send_json(R"([48, 7, {}, "p"])");
  CHECK(caller.received_nothing());
  CHECK(callee.received_nothing());
}

TEST_CASE_FIXTURE(CallerAndCallee,
                  "a feature is not used with a client that has not announced it") {
  auto& plain = join();
  plain.register_procedure("plain");
  for (const char* options : {R"({"progress": true})", R"({"ppt_scheme": "x_own"})"}) {
    CHECK(caller.ask(48, json(options), "plain")[4] == "wamp.error.feature_not_supported");
  }
  plain.send_json(R"([48, 9, {"ppt_scheme": "x_own"}, "p"])");
  CHECK(plain.close_request.value().reason == "wamp.error.protocol_violation");
}

TEST_CASE_FIXTURE(RealmFixture, "the best of several matching registrations gets the call") {
  auto &caller = join(), &callee = join();
  const Value prefix{{"match", "prefix"}}, wildcard{{"match", "wildcard"}};
  const std::vector<std::uint64_t> by_precedence{
      callee.register_procedure("a.b.c.d"),          callee.register_procedure("a.b.c", prefix),
      callee.register_procedure("a.", prefix),       callee.register_procedure("a.b.c.", wildcard),
      callee.register_procedure("a.b..d", wildcard), callee.register_procedure("a..c.d", wildcard),
      callee.register_procedure(".b.c.d", wildcard)};
  for (const std::uint64_t registration : by_precedence) {
    caller.send_message({48, ++caller.last_request, Value::object(), "a.b.c.d"});
    const Value invocation = callee.next();
    CHECK(invocation[2] == registration);
    CHECK(invocation[3].contains("procedure") == (registration != by_precedence.front()));
    callee.ask(66, registration);
  }
}

struct SharedProcedure : RealmFixture {
  explicit SharedProcedure(const char* invoke) {
    while (callees.size() < 3)
      callees.emplace_back(&join())->register_procedure("p", {{"invoke", invoke}});
  }

  // Returns the index of the callee that has an invocation. If `error` is given, it replies with
  // that.
  std::string take(const char* error = nullptr) {
    for (std::size_t index = 0; index < callees.size(); ++index) {
      if (callees[index]->received_nothing()) continue;
      const Value invocation = callees[index]->next();
      CHECK(invocation[4] == Value{5});
      if (error != nullptr)
        callees[index]->send_message({8, 68, invocation[1], Value::object(), error});
      return std::to_string(index);
    }
    return "-";
  }
  void call() { caller.send_message({48, ++caller.last_request, Value::object(), "p", {5}}); }

  FakeClient& caller = join();
  std::vector<FakeClient*> callees;
};

TEST_CASE("a shared registration calls in the order of its policy") {
  for (const auto& [invoke, order] :
       {std::pair{"first", "0000"}, {"last", "2222"}, {"roundrobin", "0120"}}) {
    SharedProcedure shared(invoke);
    std::string called;
    for (; called.size() < 4; called += shared.take()) shared.call();
    CHECK(called == order);
    CHECK(shared.caller.ask(64, Value{{"invoke", "random"}}, "p")[4] ==
          "wamp.error.procedure_already_exists");
  }
}

TEST_CASE("an unavailable callee's call is offered to each of the others once") {
  for (const std::string invoke : {"first", "last", "roundrobin", "random"}) {
    SharedProcedure shared(invoke.c_str());
    shared.call();
    std::string called;
    while (called.size() < 3) called += shared.take("wamp.error.unavailable");
    if (invoke == "random") std::sort(called.begin(), called.end());
    CHECK(called == (invoke == "last" ? "210" : "012"));
    CHECK(shared.caller.next_error() == "wamp.error.no_available_callee");
  }
}

TEST_CASE("a revocation is sent as UNREGISTERED only where the realm asks for that") {
  for (const bool send : {false, true}) {
    CallerAndCallee pair({.send_revocations = send});
    pair.realm.dealer().registry().revoke(*pair.realm.find(pair.callee.id),
                                          RegistrationId{pair.registration}, "app.moved");
    if (send) CHECK(pair.callee.next()[2]["registration"] == pair.registration);
    CHECK(pair.callee.received_nothing());
    CHECK(pair.caller.call_error("p") == "wamp.error.no_such_procedure");
  }
}

}  // namespace
}  // namespace spillway::test
