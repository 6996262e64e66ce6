// One connection to one NATS server, without reconnection. One thread runs it and makes every call
// into nats.c, which is in event-loop mode. A second thread may monitor it and end it.
#pragma once

#include <atomic>
#include <chrono>

#include "cluster/nats/endpoint.hpp"
#include "cluster/nats/io_queue.hpp"
#include "cluster/nats/tls_tunnel.hpp"

namespace spillway::cluster::nats {

class ServerConnection {
 public:
  struct Config {
    Endpoint endpoint;
    Settings settings;
    std::string client_name;
    std::string ping_subject;  // the subject for pings, which the bus subscribes to and ignores
    std::chrono::milliseconds timeout;
  };

  struct ConnectError {
    ClusterError cause;
    // The server hung up after the TLS handshake, as it does when it rejects a certificate.
    bool closed_after_handshake = false;
  };

  ServerConnection(Config config, std::shared_ptr<IoQueue> io_queue)
      : config_(std::move(config)), io_queue_(std::move(io_queue)) {}

  const Config& config() const { return config_; }

  // For the connection's own thread. nats.c ignores the timeout in some steps of a login.
  std::optional<ConnectError> open();
  // Call it after open(). nats.c does not expose the version, so this may open a second connection.
  std::optional<std::string> server_version() const;
  // Serves the IoQueue until the connection ends, and returns the reason.
  std::string serve();
  void close();

  // For the monitoring thread, once the connection is open.
  bool received_since_last_check() { return received_.exchange(false); }
  void ping();
  void finish();       // after the queued commands are sent
  void force_close();  // at once, even inside a TLS record, which nats.c would wait for

 private:
  struct Route;

  std::optional<ConnectError> open_tunnel();
  natsStatus log_in(natsOptions* options);
  void configure(natsOptions* options);
  ConnectError explain(natsStatus status) const;
  std::size_t max_payload() const;
  void write();
  void read();
  void execute(const Command& command);
  void publish(const Command& command);
  void subscribe(const Command& command);
  bool is_open() const { return !natsConnection_IsClosed(connection_); }

  const Config config_;
  const std::shared_ptr<IoQueue> io_queue_;
  Instant deadline_;  // of the login
  std::optional<TlsTunnel> tunnel_;
  natsConnection* connection_ = nullptr;
  std::optional<Descriptor> socket_;  // a duplicate, since nats.c closes its own at any time
  std::map<SubscriptionNumber, natsSubscription*> subscriptions_;
  std::string last_denial_;
  std::size_t max_payload_ = 0;
  bool unwritten_ = false;
  bool finished_ = false;
  std::atomic<bool> received_{true}, ping_due_{false}, finishing_{false};
};

}  // namespace spillway::cluster::nats
