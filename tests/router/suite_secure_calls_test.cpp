// The C++ client against the real router: over TLS, and with calls that progress or are cancelled.
#include "support/certificates.hpp"
#include "support/suite.hpp"

namespace spillway::test {
namespace {

TEST_CASE("a client joins over TLS only if it trusts the router") {
  TestCa authority;
  const TestCa::Files identity = authority.issue("router");
  std::string config;
  for (const std::string scheme : {"wss", "tls"}) {
    config += "[[listener]]\nurl = '" + scheme + "://127.0.0.1:0'\ncertificate = '" +
              identity.certificate + "'\nkey = '" + identity.key + "'\n";
  }
  Router router({.config = config});
  Client callee = router.connect();
  callee.register_procedure("echo", [](const Invocation& call) { call.reply(call.args()); });
  REQUIRE(router.urls().size() == 2);
  for (const std::string& url : router.urls()) {
    Collector<SessionEnd> ends;
    Client caller = Client::connect(url, {.tls = {.ca = authority.file()}, .on_end = ends.sink()});
    const std::string text(300'000, 'x');
    CHECK((caller.call("echo", text).value() == text));
    caller.leave();
    CHECK(ends.first().reason == "wamp.close.goodbye_and_out");

    CHECK(error_of([&] { Client::connect(url); }) == "wamp.error.network_failure");
    CHECK(error_of([&] { Client::connect(url, {.tls = {.ca = identity.key}}); }) ==
          "wamp.error.invalid_argument");
  }
}

TEST_CASE("a stream of progressive results stops when its caller cancels") {
  on_every_transport([](RouterRig& rig) {
    Collector<int> parts;
    Collector<bool> stopped;
    Client callee = rig.connect();
    Client caller = rig.connect();
    callee.register_procedure("count", [&](const Invocation& call) {
      for (int n = 0; n < 100; ++n) call.progress(n);
      call.on_interrupt([&stopped, call] { stopped.add(!call.progress(-1)); });
    });
    const PendingCall call = caller.call_async(
        "count", {}, {}, {.on_progress = [&](const Result& part) { parts.add(part.value()); }});
    CHECK(counts_up_to(parts.wait_for(100), 100));
    call.cancel(CancelMode::kill);
    CHECK(error_of([&] { call.get(); }) == "wamp.error.canceled");
    CHECK(stopped.first());
  });
}

TEST_CASE("a call that times out interrupts its callee") {
  on_every_transport([](RouterRig& rig) {
    Collector<bool> stopped;
    Client callee = rig.connect();
    Client caller = rig.connect();
    callee.register_procedure("hang", [&](const Invocation& call) {
      call.on_interrupt([&stopped, call] { stopped.add(call.interrupted()); });
    });
    const CallOptions brief{.timeout = std::chrono::milliseconds(5)};
    CHECK(error_of([&] { caller.call("hang", {}, {}, brief); }) == "wamp.error.timeout");
    CHECK(stopped.first());
  });
}

}  // namespace
}  // namespace spillway::test
