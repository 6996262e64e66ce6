// A loopback proxy that adds TLS to one nats.c connection. nats.c 3.4 starts TLS only after an INFO
// that requires it, and cannot be given a socket, so it connects to this proxy without TLS. One
// thread owns the tunnel, and a thread of its own copies the bytes.
//
// Any local process can reach that port, and must not be able to use the node's certificate. So a
// connection is forwarded only if its CONNECT contains the tunnel's secret.
#pragma once

#include <thread>

#include "cluster/nats/nats_socket.hpp"
#include "transports/io/bound_address.hpp"

namespace spillway::cluster::nats {

class TlsTunnel {
 public:
  // Both arguments must outlive the tunnel.
  TlsTunnel(const Endpoint& endpoint, const Settings& settings);
  ~TlsTunnel();

  // Connects to the server. nats.c then has until the deadline to connect to the tunnel.
  std::optional<ClusterError> open(Instant deadline);

  std::uint16_t port() const { return listener_->url().port; }
  // It may appear anywhere in the CONNECT, and is removed before that is forwarded.
  const std::string& secret() const { return secret_; }
  const Value& server_info() const { return server_.info(); }

 private:
  int listener() const { return listener_->sockets().front().get(); }
  void run(Instant deadline);
  // Returns whether the client's login has the secret, and removes it from what was received.
  bool admit(transports::BlockingStream& client) const;
  void relay(transports::BlockingStream& client, Instant deadline);

  const std::string secret_;
  NatsSocket server_;
  std::optional<transports::BoundAddress> listener_;
  Descriptor stop_;  // an eventfd
  std::thread thread_;
};

}  // namespace spillway::cluster::nats
