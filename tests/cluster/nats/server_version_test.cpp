#include "cluster/nats/server_version.hpp"

#include <doctest/doctest.h>

namespace spillway::cluster::nats {
namespace {

TEST_CASE("servers before 2.10.26 can drift, by the numbers of their versions") {
  for (const char* version : {"2.2.0", "2.9.10", "2.9.25", "2.10.3", "2.10.25", "2.10.25-RC.1"}) {
    CHECK_MESSAGE(can_drift(version), version);
  }
  for (const char* version : {"2.10.26", "2.10.27", "2.11.0-dev", "2.15.1", "3.0.0", "", "2.x"}) {
    CHECK_FALSE_MESSAGE(can_drift(version), version);
  }
}

}  // namespace
}  // namespace spillway::cluster::nats
