// An admin that ends the sessions that do not keep up.
//
//   slow_client_admin URL [REALM]   watches a running router until that stops
//   slow_client_admin               shows the same on a router of its own
#include <future>
#include <iostream>
#include <latch>
#include <spillway/router.hpp>

namespace {

void kill_slow_sessions(spillway::Client& admin) {
  admin.subscribe("spillway.session.on_slow", [&admin](const spillway::Event& event) {
    const spillway::Value& report = event.args().at(0);
    std::cout << "slow: " << report << '\n' << std::flush;
    // A backlog with another cause is a burst, which the client is not to blame for.
    if (report.at("cause").get<std::string>() != "transport") return;
    try {
      admin.call("wamp.session.kill", report.at("session"), {{"message", "too slow"}});
    } catch (const spillway::Error& error) {
      if (error.uri() != "wamp.error.no_such_session") throw;  // else it left by itself
    }
  });
}

void watch(const char* url, const char* realm) {
  std::promise<spillway::SessionEnd> end;
  spillway::Client admin = spillway::Client::connect(
      url, {.realm = realm, .on_end = [&](const auto& how) { end.set_value(how); }});
  kill_slow_sessions(admin);
  std::cout << "the admin's session ended: " << end.get_future().get().reason << '\n';
}

void demonstrate() {
  std::latch may_go_on(1);
  std::promise<spillway::SessionEnd> end;
  spillway::Router router;
  spillway::Client admin = router.connect();
  kill_slow_sessions(admin);

  spillway::Client laggard =
      router.connect({.slow_client = spillway::SlowClientPolicy{.max_events = 100},
                      .on_end = [&](const auto& how) { end.set_value(how); }});
  laggard.subscribe("ticks", [&](const spillway::Event&) { may_go_on.wait(); });

  spillway::Client ticker = router.connect();
  while (ticker.call("wamp.session.count").value() == 3) ticker.publish("ticks");

  may_go_on.count_down();
  const spillway::SessionEnd how = end.get_future().get();
  std::cout << "the laggard's session ended: " << how.reason << ", with " << how.dropped
            << " events undelivered\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    watch(argv[1], argc > 2 ? argv[2] : "realm1");
  } else {
    demonstrate();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
