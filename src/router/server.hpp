// A running router: its threads, realms and listeners, wired together. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <spillway/router.hpp>
#include <thread>
#include <vector>

#include "router/config.hpp"
#include "router/host_notifier.hpp"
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
  ShutdownReport shutdown();

 private:
  void create_realms();
  void create_listeners();
  void drain();

  Config config_;
  RouterOptions host_;
  store::DataDirectory directory_;
  Overflow overflow_;
  std::unique_ptr<HostNotifier> notifier_;
  Census census_;
  transports::ConnectionCount connections_{0};
  Crew crew_;
  Realms realms_;
  Reception reception_;
  std::vector<std::unique_ptr<transports::Listener>> listeners_;  // on the first worker
  std::vector<std::string> urls_;
  std::once_flag shutdown_once_;
  std::vector<std::thread> threads_;
};

}  // namespace spillway::router
