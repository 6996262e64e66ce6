#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

constexpr std::string_view kCancelingCallee =
    R"({"roles": {"callee": {"features": {"call_canceling": true}}}})";

struct PendingCall : RealmFixture {
  explicit PendingCall(std::string_view callee_details = kCancelingCallee)
      : callee(join(callee_details)), registration(callee.register_procedure("p")) {
    caller.send_json(R"([48, 7, {}, "p", [1]])");
    CHECK(callee.next() == Value{68, 1, registration, Value::object(), {1}});
  }

  FakeClient& caller = join();
  FakeClient& callee;
  std::uint64_t registration;
};

TEST_CASE_FIXTURE(PendingCall, "a result goes back under the caller's id") {
  callee.send_json(R"([70, 1, {}, [2], {"k": 3}])");
  CHECK(caller.next() == json(R"([50, 7, {}, [2], {"k": 3}])"));
}

TEST_CASE_FIXTURE(PendingCall, "a callee's error goes back with its arguments") {
  callee.send_json(R"([8, 68, 1, {}, "app.broken", ["why"]])");
  CHECK(caller.next() == json(R"([8, 48, 7, {}, "app.broken", ["why"]])"));
}

TEST_CASE_FIXTURE(PendingCall, "a call fails when its callee leaves") {
  callee.disconnect();
  CHECK(caller.next_error() == "wamp.error.canceled");
  CHECK(caller.call_error("p") == "wamp.error.no_such_procedure");
}

TEST_CASE_FIXTURE(PendingCall, "a call outlives the registration that it was made to") {
  CHECK(callee.ask(66, registration)[0] == 67);
  callee.send_json("[70, 1, {}]");
  CHECK(caller.next() == json("[50, 7, {}]"));
}

TEST_CASE_FIXTURE(PendingCall, "a caller that leaves interrupts its call, and gets no result") {
  caller.disconnect();
  CHECK(callee.next() == json(R"([69, 1, {"mode": "killnowait"}])"));
  callee.send_json("[70, 1, {}]");
  CHECK_FALSE(callee.close_request);
}

TEST_CASE("a callee that has not announced canceling is never interrupted") {
  PendingCall call(R"({"roles": {"callee": {}}})");
  call.caller.send_json(R"([49, 7, {"mode": "kill"}])");
  CHECK(call.caller.next_error() == "wamp.error.canceled");
  CHECK(call.callee.received_nothing());
}

TEST_CASE_FIXTURE(PendingCall, "a response to an unknown invocation is a violation") {
  callee.send_json("[70, 2, {}]");
  CHECK(callee.close_request.value().reason == "wamp.error.protocol_violation");
}

TEST_CASE_FIXTURE(PendingCall, "a procedure has one callee, and only it can unregister") {
  CHECK(caller.ask(64, Value::object(), "p")[4] == "wamp.error.procedure_already_exists");
  CHECK(caller.ask(66, registration)[4] == "wamp.error.no_such_registration");
}

TEST_CASE_FIXTURE(PendingCall, "calls and registrations past their limits are refused") {
  limits.max_pending_calls = limits.max_registrations = 1;
  CHECK(caller.call_error("p") == "spillway.error.limit_exceeded");
  CHECK(callee.ask(64, Value::object(), "q")[4] == "spillway.error.limit_exceeded");
}

TEST_CASE_FIXTURE(RealmFixture, "a message past its recipient's size limit fails the call") {
  auto& small = join(kCancelingCallee, {"rawsocket", "test", Serializer::json, 512});
  auto& large = join();
  const Value args{std::string(600, 'x')};
  small.register_procedure("small");
  large.register_procedure("large");
  CHECK(large.call_error("small", args) == "wamp.error.payload_size_exceeded");

  small.send_json(R"([48, 9, {}, "large"])");
  large.send_message({70, large.next()[1], Value::object(), args});
  CHECK(small.next_error() == "wamp.error.payload_size_exceeded");
}

TEST_CASE_FIXTURE(RealmFixture, "a session can leave with a call to itself pending") {
  auto& client = join(kCancelingCallee);
  client.register_procedure("p");
  CHECK(client.ask(48, Value::object(), "p")[0] == 68);
  client.disconnect();
  CHECK(client.received_nothing());
}

}  // namespace
}  // namespace spillway::test
