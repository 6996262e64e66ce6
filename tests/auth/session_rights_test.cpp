#include "auth/session_rights.hpp"

#include <doctest/doctest.h>

namespace spillway::auth {
namespace {

TEST_CASE("a pattern that the authorizer granted covers reserved topics only if it names them") {
  constexpr auto kSubscribe = realm::Action::subscribe;
  const auto cache = std::make_shared<AuthorizerCache>();
  const auto role = std::make_shared<CompiledRole>(CompiledRole{"clerk", {}, {{}, {}}});
  const SessionRights rights(role, cache);
  auto& grants = cache->grants[index_of(kSubscribe)];

  grants.insert(wamp::Match::prefix, "w", {"w"});
  CHECK(rights.allow(kSubscribe, "weather"));
  CHECK_FALSE(rights.allow(kSubscribe, "wamp.session.on_join"));
  grants.insert(wamp::Match::prefix, "wamp.session.", {"wamp.session."});
  CHECK(rights.allow(kSubscribe, "wamp.session.on_join"));
}

}  // namespace
}  // namespace spillway::auth
