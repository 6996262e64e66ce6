// One configured NATS server, and the nats.c options to log in to it. Any thread may use these.
#pragma once

#include <nats/nats.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/expected.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::nats {

struct Endpoint {
  std::string url;  // without credentials, so it is safe to log
  std::string host;
  std::uint16_t port = 4222;
  bool secure = false;
  std::string user, password, token;
};

// A failure message never quotes a URL, which may contain a secret.
Expected<std::vector<Endpoint>> endpoints_of(const Settings& settings);

using Options = std::unique_ptr<natsOptions, void (*)(natsOptions*)>;

// Rereads the files, so that the next connection uses a renewed certificate. The settings must
// outlive the options.
Expected<Options> options_for(const Endpoint& endpoint, const Settings& settings);

// The same login without TLS, for a TlsTunnel on that loopback port.
Expected<Options> options_for_tunnel(Endpoint endpoint, const Settings& settings,
                                     std::uint16_t port);

// The message of this thread's last failure in nats.c.
std::string last_failure(natsStatus status);

}  // namespace spillway::cluster::nats
