// Keeps a connection to one of the servers, on a thread of its own: it dials, watches for silence,
// and moves on. Any one thread may own it.
#pragma once

#include <thread>

#include "cluster/nats/wire.hpp"

namespace spillway::cluster::nats {

class Keeper {
 public:
  // The plan's endpoint and timeout are the keeper's to fill in.
  Keeper(std::vector<Endpoint> endpoints, Wire::Plan plan, std::shared_ptr<Mailbox> mailbox);
  // Gives what is ordered a moment to leave.
  ~Keeper();

 private:
  struct Signal;
  struct Attempt;

  void run();
  // Returns when the attempt has failed, or, with nothing, when its connection has ended.
  std::optional<Wire::Setback> use(const Endpoint& endpoint, std::chrono::milliseconds timeout);
  bool watch(Attempt& attempt);
  void report(const Trouble& trouble);

  const std::vector<Endpoint> endpoints_;
  Wire::Plan plan_;
  const std::shared_ptr<Mailbox> mailbox_;
  const std::shared_ptr<Signal> signal_;
  std::optional<Trouble::Kind> logged_;
  std::thread thread_;
};

}  // namespace spillway::cluster::nats
