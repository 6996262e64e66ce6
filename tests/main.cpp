#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <spdlog/cfg/env.h>
#include <spdlog/spdlog.h>

int main(int argc, char** argv) {
  // Many tests provoke warnings on purpose. SPDLOG_LEVEL=debug shows them.
  spdlog::set_level(spdlog::level::off);
  spdlog::cfg::load_env_levels();
  return doctest::Context(argc, argv).run();
}
