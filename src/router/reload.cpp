#include "router/reload.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::router {

std::optional<Failure> check_reload(const config::Config& running, const config::Config& next) {
  for (const config::RealmConfig& realm : next.realms) {
    if (const auto url = config::exposed_listener_url(realm, running)) {
      return Failure{fmt::format(
          "realm {} would admit anyone who can reach {}, which stays bound until a restart",
          quote(realm.name), *url)};
    }
  }
  return std::nullopt;
}

std::vector<std::string> keys_needing_restart(const config::Config& running,
                                              const config::Config& next) {
  std::vector<std::string> keys;
  const auto compare = [&](const char* key, auto config::Config::*field) {
    if (running.*field != next.*field) keys.emplace_back(key);
  };
  compare("data_dir", &config::Config::data_dir);
  compare("threads", &config::Config::threads);
  compare("spread_after", &config::Config::spread_after);
  compare("shutdown_timeout", &config::Config::shutdown_timeout);
  compare("overflow.memory", &config::Config::overflow_memory);
  compare("overflow.disk", &config::Config::overflow_disk);
  // The count follows from the realms, whose streams a reload may add to.
  auto cluster = next.cluster;
  if (cluster && running.cluster) cluster->nats_streams = running.cluster->nats_streams;
  if (cluster != running.cluster) keys.emplace_back("cluster");

  using policy::Limits;
  const auto compare_limit = [&](const char* key, auto Limits::*field) {
    if (running.limits.*field != next.limits.*field) keys.push_back(std::string("limits.") + key);
  };
  compare_limit("max_message", &Limits::max_message);
  compare_limit("max_login_message", &Limits::max_login_message);
  compare_limit("max_input", &Limits::max_input);
  compare_limit("max_nesting", &Limits::max_nesting);
  compare_limit("max_uri_length", &Limits::max_uri_length);
  compare_limit("max_subscriptions", &Limits::max_subscriptions);
  compare_limit("max_registrations", &Limits::max_registrations);
  compare_limit("max_pending_calls", &Limits::max_pending_calls);
  compare_limit("max_state", &Limits::max_state);
  compare_limit("max_retained", &Limits::max_retained);
  compare_limit("max_testaments", &Limits::max_testaments);
  compare_limit("max_schedules", &Limits::max_schedules);
  compare_limit("max_connections", &Limits::max_connections);
  compare_limit("max_connections_per_address", &Limits::max_connections_per_address);
  compare_limit("max_connections_per_authid", &Limits::max_connections_per_authid);
  compare_limit("hello_timeout", &Limits::hello_timeout);
  compare_limit("ping_interval", &Limits::ping_interval);
  compare_limit("ping_timeout", &Limits::ping_timeout);
  if (running.listeners.size() != next.listeners.size() ||
      std::ranges::count(match_listeners(running, next), nullptr) > 0) {
    keys.emplace_back("listener.url");
  }
  return keys;
}

std::vector<const transports::ListenerSettings*> match_listeners(const config::Config& running,
                                                                 const config::Config& next) {
  std::vector<const transports::ListenerSettings*> matches;
  for (const auto& listener : running.listeners) {
    // Several listeners may have the same URL if its port is 0.
    const auto same = std::ranges::find_if(next.listeners, [&](const auto& candidate) {
      return to_string(candidate.url) == to_string(listener.url) &&
             std::ranges::count(matches, &candidate) == 0;
    });
    matches.push_back(same == next.listeners.end() ? nullptr : &*same);
  }
  return matches;
}

}  // namespace spillway::router
