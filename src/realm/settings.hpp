// The configuration of one realm.
#pragma once

#include <chrono>
#include <map>
#include <spillway/slow_client.hpp>
#include <string>

#include "policy/rate_limit.hpp"

namespace spillway::realm {

struct Settings {
  std::string name = "realm1";
  bool open = false;              // may be served beyond loopback without authentication
  bool strict_uris = false;       // the specification's strict rules, in place of the loose ones
  bool sequential_ids = false;    // a request id out of sequence is a protocol violation
  bool send_revocations = false;  // off, because Autobahn for Python fails on such an UNSUBSCRIBED
  std::chrono::milliseconds call_timeout_unit{1};
  SlowClientPolicy slow_client;
  bool client_may_choose = true;
  policy::RateLimit rate_limit;
  std::map<std::string, policy::RateLimit> role_rate_limits;  // each replaces `rate_limit`
  bool reconnect_at_shutdown = false;  // the router's `shutdown` is "reconnect"
};

}  // namespace spillway::realm
