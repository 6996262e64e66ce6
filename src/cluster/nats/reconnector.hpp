// Keeps the bus connected, on a thread of its own: it connects to each server in turn, pings it,
// and moves to the next when the connection fails or falls silent. Any one thread may own it.
#pragma once

#include <set>
#include <thread>

#include "cluster/nats/server_connection.hpp"

namespace spillway::cluster::nats {

class Reconnector {
 public:
  // It fills in the config's endpoint and timeout itself.
  Reconnector(std::vector<Endpoint> endpoints, ServerConnection::Config config,
              std::shared_ptr<IoQueue> io_queue);
  // Waits briefly for queued commands to be sent.
  ~Reconnector();

 private:
  struct Signal;
  struct Attempt;

  void run();
  // Returns the error if connecting fails. Otherwise returns nothing when the connection ends.
  std::optional<ServerConnection::ConnectError> use(const Endpoint& endpoint,
                                                    std::chrono::milliseconds timeout);
  bool watch(Attempt& attempt);
  void report(const ClusterError& error);

  const std::vector<Endpoint> endpoints_;
  ServerConnection::Config config_;
  const std::shared_ptr<IoQueue> io_queue_;
  const std::shared_ptr<Signal> signal_;
  std::optional<ClusterError::Kind> logged_;
  std::set<std::string> checked_;  // the URLs of the servers whose version has been checked
  std::thread thread_;
};

}  // namespace spillway::cluster::nats
