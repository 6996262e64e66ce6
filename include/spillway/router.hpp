// A WAMP router inside your program. Any thread may call it. See docs/embedding.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/auth.hpp>
#include <spillway/client.hpp>
#include <spillway/slow_client.hpp>
#include <string>
#include <vector>

namespace spillway {

class Scheduler;

struct RouterOptions {
  // TOML, from a file or as text, but not both. See docs/configuration.md.
  std::filesystem::path config_file;
  std::string config;

  // These override the configuration, as the flags of `spillway serve` do.
  std::vector<std::string> listen;
  std::vector<std::string> realms;
  std::filesystem::path data_dir;
  std::optional<unsigned> threads;

  // Called in order, on a thread that does no routing.
  std::function<void(const SlowClientEvent&)> on_slow_client;

  // Makes a realm's scheduler for provider listen, or null for the configured one. See
  // <spillway/scheduler.hpp>.
  std::function<std::shared_ptr<Scheduler>(const std::string& realm)> make_scheduler;

  // For the authenticators and roles that the configuration gives to a callback. Each realm calls
  // each on a thread that does no routing, one request at a time. Nothing, an exception or a late
  // answer is a denial. They must not destroy the router. See docs/security.md.
  std::function<std::optional<Principal>(const LoginRequest&)> authenticate;
  std::function<Access(const AccessRequest&)> authorize;
};

struct ShutdownReport {
  std::uint64_t undelivered_events = 0;
  std::uint64_t sessions_cut_short = 0;
};

class Router {
 public:
  // Starts serving. By default there is one realm, "realm1", and no socket.
  // Throws std::runtime_error, naming the cause, if the router cannot start.
  explicit Router(RouterOptions options = {});
  Router(Router&&) noexcept;
  Router& operator=(Router&&) noexcept;
  ~Router();

  // Joins a realm without a socket or a login, with every right unless the options name a role.
  // Throws Error if the realm refuses or the router has stopped.
  Client connect(ClientOptions options = {});

  // The listeners' URLs, with the ports that were really bound.
  std::vector<std::string> urls() const;

  // Applies realms, users, roles, policies and certificates anew, from `config_file` or else from
  // the last text. Returns the changed keys that need a restart. Throws std::runtime_error, naming
  // the cause, if the old settings stay in force.
  std::vector<std::string> reload();
  // The same with this TOML, which takes the place of the file or text from now on.
  std::vector<std::string> reload(std::string config);

  // Lets backlogs drain for at most `shutdown_timeout`, then ends every session. A second call
  // returns the same report. The destructor calls it.
  ShutdownReport shutdown();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace spillway
