// The threads of the embedding program's authentication callbacks.
#include "router/auth_callback_runner.hpp"

#include <doctest/doctest.h>

#include <list>
#include <set>
#include <thread>

#include "support/waiting.hpp"

namespace spillway::router {
namespace {

TEST_CASE("realms share the threads of their callbacks, and one that blocks holds up no other") {
  constexpr std::size_t kRealms = 200;
  test::Latch latch;
  test::Collector<std::thread::id> threads;
  RouterOptions host;
  host.authenticate = [&](const LoginRequest& request) -> std::optional<Principal> {
    request.realm == "0" ? latch.pass() : threads.add(std::this_thread::get_id());
    return std::nullopt;
  };
  transports::EventLoop loop;
  std::list<AuthCallbackRunner> runners;
  for (std::size_t n = 0; n <= kRealms; ++n) {
    runners.emplace_back(host, std::to_string(n), loop)
        .start_callout(RequestId{1}, auth::CalloutKind::login, {"", "", Value::object()},
                       [](const auto& /*result*/) {});
  }
  latch.wait_for_arrival();
  const auto used = threads.wait_for(kRealms);
  latch.open();
  CHECK(std::set(used.begin(), used.end()).size() < 64);
}

}  // namespace
}  // namespace spillway::router
