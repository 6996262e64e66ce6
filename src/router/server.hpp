// A running router: its threads, realms and listeners, wired together. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <spillway/router.hpp>
#include <thread>
#include <vector>

#include "config/config.hpp"
#include "router/backlog_storage.hpp"
#include "router/connection_dispatcher.hpp"
#include "router/listener_host.hpp"
#include "router/slow_client_callback_runner.hpp"
#include "transports/client_channel.hpp"

namespace spillway::router {

class Server {
 public:
  // Throws std::runtime_error if it cannot start.
  Server(config::Config config, RouterOptions host);
  ~Server();

  // The client's end of a new in-process connection, or null after shutdown().
  std::unique_ptr<transports::ClientChannel> connect(const ClientOptions& options);
  const std::vector<std::string>& urls() const { return urls_; }
  // Logs the outcome. Returns the changed keys that need a restart, or why the reload failed.
  Expected<std::vector<std::string>> reload(const Expected<config::Config>& next);
  ShutdownReport shutdown();

 private:
  void start_threads();
  void stop_threads();
  void join_cluster(const cluster::Settings& settings);
  void create_realm(const config::RealmConfig& settings);
  Worker& next_owner() { return *pool_.workers[realms_.size() % pool_.workers.size()]; }
  void serve_realms(const config::Config& config);
  std::optional<Failure> prepare(const config::Config& next);
  // Returns the realms' changed keys that need a restart.
  std::set<std::string> apply(const config::Config& next);
  void create_listeners();
  // Does nothing without listeners.
  void run_on_listeners(const std::function<void(ListenerHost&)>& work);
  void drain();
  void await_handovers();

  const config::Config initial_config_;  // as loaded at start-up
  config::Config config_;                // the same, after apply_process_limits()
  RouterOptions host_;
  store::DataDirectory directory_;
  BacklogStorage storage_;
  std::unique_ptr<SlowClientCallbackRunner> slow_client_runner_;
  ConnectionTracker tracker_;
  transports::ConnectionCounts connections_;
  policy::LoginBudget login_budget_;
  std::unique_ptr<transports::EventLoop> listener_loop_;  // null without listeners
  WorkerPool pool_{config_.limits};
  // A realm that a reload removes stays here, empty: connections may still refer to it, and a later
  // reload may bring it back.
  std::map<std::string, HostedRealm> realms_;
  std::set<std::string> served_;  // the realms that accept clients
  ConnectionDispatcher dispatcher_;
  std::optional<ListenerHost> listeners_;
  std::vector<std::string> urls_;
  std::mutex change_mutex_;  // serialises reloads and the shutdown
  bool stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace spillway::router
