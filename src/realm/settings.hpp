// What the configuration says about one realm.
#pragma once

#include <spillway/slow_client.hpp>
#include <string>

namespace spillway::realm {

struct Settings {
  std::string name = "realm1";
  bool open = false;            // may be served beyond loopback without authentication
  bool strict_uris = false;     // the specification's strict rules, in place of the loose ones
  bool sequential_ids = false;  // a request id out of sequence is a protocol violation
  SlowClientPolicy slow_client;
  bool client_may_choose = true;
};

}  // namespace spillway::realm
