// One server of the settings, and how nats.c is to log in there. Any thread may use these.
#pragma once

#include <nats/nats.h>

#include <memory>
#include <string>
#include <vector>

#include "cluster/settings.hpp"
#include "wamp/expected.hpp"

namespace spillway::cluster::nats {

struct Endpoint {
  std::string url;  // without its secrets, and so fit for a log
  std::string host;
  bool secure = false;
  std::string user, password, token;
};

// A failure never repeats a URL, which may hold a secret.
Expected<std::vector<Endpoint>> endpoints_of(const Settings& settings);

using Options = std::unique_ptr<natsOptions, void (*)(natsOptions*)>;

// Reads the files afresh, so that a renewed certificate counts from the next connection. The
// settings must outlive the login.
Expected<Options> options_for(const Endpoint& endpoint, const Settings& settings);

// What nats.c says of this thread's last failure.
std::string last_failure(natsStatus status);

}  // namespace spillway::cluster::nats
