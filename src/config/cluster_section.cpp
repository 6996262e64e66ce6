// The [cluster] table.
#include <algorithm>
#include <array>
#include <cctype>

#include "base/log.hpp"
#include "config/sections.hpp"

namespace spillway::config {
namespace {

constexpr std::size_t kMaxClusterNameLength = 64;
constexpr unsigned kMaxReplicas = 5;  // JetStream's limit

Expected<std::string> cluster_name_from(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  if (name.size() <= kMaxClusterNameLength && std::ranges::all_of(name, is_allowed)) {
    return std::string(name);
  }
  return Failure{fmt::format("bad name {}: expected at most {} letters, digits, '-' and '_'",
                             quote(name), kMaxClusterNameLength)};
}

// Errors omit the URL, which may hold a password.
void check_servers(const ConfigTable& table, const std::vector<std::string>& urls) {
  if (urls.empty()) table.refuse("nats", R"(a cluster needs nats = ["nats://HOST:PORT", ...])");
  for (const std::string& url : urls) {
    if (url.starts_with("nats://") || url.starts_with("tls://")) continue;
    table.refuse("nats", "cluster.nats: each URL starts with nats:// or tls://");
  }
}

void check_login(const ConfigTable& table, const cluster::Settings& settings) {
  if (settings.user.empty() != settings.password.empty()) {
    table.refuse("user", "cluster.user and cluster.password need each other");
  }
  if (settings.certificate.empty() != settings.key.empty()) {
    table.refuse("certificate", "cluster.certificate and cluster.key need each other");
  }
  const std::array logins{!settings.user.empty(), !settings.token.empty(),
                          !settings.credentials.empty()};
  if (std::ranges::count(logins, true) > 1) {
    table.refuse("give only one of cluster.user, cluster.token and cluster.credentials");
  }
}

}  // namespace

void read_cluster(ConfigTable& table, Config& config) {
#ifndef SPILLWAY_CLUSTER
  table.refuse("this router was built without the cluster (SPILLWAY_CLUSTER=OFF)");
#endif
  cluster::Settings& settings = config.cluster.emplace();
  assign(settings.nats, table.texts("nats"));
  assign(settings.node, table.parsed("node", cluster_name_from));
  assign(settings.name, table.parsed("name", cluster_name_from));
  assign(settings.replicas, table.integer("replicas", 1, kMaxReplicas));
  assign(settings.lease,
         table.duration("lease", std::chrono::seconds{1}, std::chrono::minutes{10}));
  assign(settings.user, table.text("user"));
  settings.password = read_secret(table, "password");
  settings.token = read_secret(table, "token");
  assign(settings.credentials, table.text("credentials"));
  assign(settings.ca, table.text("ca"));
  assign(settings.certificate, table.text("certificate"));
  assign(settings.key, table.text("key"));
  assign(settings.handshake_first, table.boolean("handshake_first"));
  table.refuse_unknown_keys();

  check_servers(table, settings.nats);
  if (settings.node.empty()) {
    table.refuse(R"(a cluster needs node = "NAME", which no other node has)");
  }
  check_login(table, settings);
}

}  // namespace spillway::config
