// What the configuration says about the cluster.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace spillway::cluster {

struct Settings {
  std::vector<std::string> nats;  // URLs
  std::string node;               // this one's name: letters, digits, '-' and '_'
  std::string name = "spillway";  // the same alphabet; keeps clusters on one NATS apart
  unsigned replicas = 3;
  // How long a silent node keeps its topics, its leadership and its sessions.
  std::chrono::milliseconds lease{3000};

  // For NATS. Each is empty where it is not used.
  std::string user, password, token;
  std::filesystem::path credentials;  // a .creds file
  std::filesystem::path ca, certificate, key;

  bool operator==(const Settings&) const = default;
};

}  // namespace spillway::cluster
