#include "router/reload.hpp"

#include <doctest/doctest.h>

namespace spillway::router {
namespace {

TEST_CASE("a reload cannot open a realm on a listener that stays bound") {
  const auto running = config::load_config(
      {.config = "listener = [{url = 'ws://192.0.2.1:1'}]\n[[realm]]\nrole = [{name = 'a'}]"});
  const auto next = config::load_config({.config = "listener = [{url = 'ws://127.0.0.1:1'}]"});
  CHECK_FALSE(check_reload(*running, *running));
  CHECK(check_reload(*running, *next));
  CHECK(keys_needing_restart(*running, *next) == std::vector<std::string>{"listener.url"});
}

}  // namespace
}  // namespace spillway::router
