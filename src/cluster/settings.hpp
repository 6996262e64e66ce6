// The [cluster] table of the configuration.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace spillway::cluster {

struct Settings {
  std::vector<std::string> nats;  // URLs
  std::string node;               // this node's name: letters, digits, '-' and '_'
  std::string name = "spillway";  // likewise; separates clusters that share NATS servers
  unsigned replicas = 3;
  // How long a silent node keeps its topics, its leadership and its sessions.
  std::chrono::milliseconds lease{3000};

  // The NATS login and TLS files. Each is empty if unused.
  std::string user, password, token;
  std::filesystem::path credentials;  // a .creds file
  std::filesystem::path ca, certificate, key;
  bool handshake_first = false;  // the TLS handshake comes before the server's INFO

  // No key: how many streams in JetStream the configuration's realms need together.
  std::size_t nats_streams = 4;
  // No keys: the bytes of this node's changes to a realm's shared state that the cluster has yet to
  // apply. Past the first, clients are slowed. The second is the total bound.
  std::size_t max_in_flight = std::size_t{2} << 20;
  std::size_t max_unsettled = std::size_t{128} << 20;

  bool operator==(const Settings&) const = default;
};

}  // namespace spillway::cluster
