// A client socket to a NATS server that bypasses nats.c, for what nats.c 3.4 cannot do. After
// open(), the server's INFO has been read and any TLS handshake is complete. Not thread-safe.
#pragma once

#include <optional>
#include <spillway/value.hpp>

#include "cluster/bus.hpp"
#include "cluster/nats/endpoint.hpp"
#include "transports/io/blocking_stream.hpp"

namespace spillway::cluster::nats {

class NatsSocket {
 public:
  NatsSocket(const Endpoint& endpoint, const Settings& settings)
      : endpoint_(endpoint), settings_(settings) {}

  std::optional<ClusterError> open(Instant deadline);

  const Value& info() const { return info_; }
  // What it has received is what followed the INFO.
  transports::BlockingStream& socket() { return socket_; }

 private:
  std::optional<ClusterError> read_info();
  std::optional<ClusterError> start_tls();
  ClusterError explain(const transports::IoResult& end) const;
  ClusterError unreachable(std::string_view cause) const;
  ClusterError refusal(std::string_view what) const;

  const Endpoint& endpoint_;
  const Settings& settings_;
  transports::BlockingStream socket_;
  Value info_;
};

}  // namespace spillway::cluster::nats
