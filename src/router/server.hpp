// A running router: its threads, realms and listeners, wired together. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <spillway/router.hpp>
#include <thread>
#include <vector>

#include "router/config.hpp"
#include "router/host_notifier.hpp"
#include "router/http_routes.hpp"
#include "router/overflow.hpp"
#include "router/reception.hpp"
#include "transports/channel.hpp"
#include "transports/listener.hpp"

namespace spillway::router {

class Server {
 public:
  // Throws std::runtime_error if it cannot start.
  Server(Config config, RouterOptions host);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // The client's end of a new in-process connection, or null after shutdown().
  std::unique_ptr<transports::Channel> connect(const ClientOptions& options);
  const std::vector<std::string>& urls() const { return urls_; }
  // Logs the outcome. Returns the changed keys that need a restart, or why nothing has changed.
  Expected<std::vector<std::string>> reload(const Expected<Config>& next);
  ShutdownReport shutdown();

 private:
  void start_threads();
  void stop_threads();
  void join_cluster(const cluster::Settings& settings);
  void create_realm(const RealmConfig& settings);
  Worker& next_home() { return *crew_.workers[realms_.size() % crew_.workers.size()]; }
  void serve_realms(const Config& config);
  std::optional<Failure> prepare(const Config& next);
  void apply(const Config& next);
  void create_listeners();
  void drain();

  const Config as_given_;  // at the start
  Config config_;          // the same, fitted to the process
  RouterOptions host_;
  store::DataDirectory directory_;
  Overflow overflow_;
  std::unique_ptr<HostNotifier> notifier_;
  Census census_;
  transports::ConnectionCount connections_{0};
  Crew crew_;
  // A realm that a reload removes stays here, empty: links may still refer to it, and a later
  // reload may bring it back.
  std::map<std::string, HostedRealm> realms_;
  std::set<std::string> served_;  // the names of those that take clients
  Reception reception_;
  std::optional<HttpRoutes> routes_;  // on the first worker
  Listeners listeners_;               // the same
  std::vector<std::string> urls_;
  std::mutex change_mutex_;  // a reload and the shutdown take turns
  bool stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace spillway::router
