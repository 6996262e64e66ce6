// One connection to one server, for as long as it lasts. One thread runs it and makes every call
// into nats.c, which is in its event-loop mode. Another may watch it and end it.
#pragma once

#include <atomic>
#include <chrono>

#include "cluster/nats/endpoint.hpp"
#include "cluster/nats/mailbox.hpp"

namespace spillway::cluster::nats {

class Wire {
 public:
  struct Plan {
    Endpoint endpoint;
    Settings settings;
    std::string client_name;
    std::string echo;  // a subject that the bus subscribes to, and ignores
    std::chrono::milliseconds timeout;
  };

  struct Setback {
    Trouble trouble;
    // The server hung up after the TLS handshake, as it does on a certificate that it rejects.
    bool snubbed = false;
  };

  Wire(Plan plan, std::shared_ptr<Mailbox> mailbox)
      : plan_(std::move(plan)), mailbox_(std::move(mailbox)) {}

  // For its own thread. nats.c does not keep to the timeout in every step of a login.
  std::optional<Setback> open();
  // Carries the mailbox's traffic until the connection ends, and says why it did.
  std::string serve();
  void close();

  // For the watcher, once it is open.
  bool heard_since_last_asked() { return heard_.exchange(false); }
  void ping();
  void finish();  // after what is ordered
  void cut();     // at once, even in the middle of a TLS record, for which nats.c would wait

 private:
  struct Route;

  void configure(natsOptions* options);
  Setback explain(natsStatus status, bool in_time) const;
  void write();
  void read();
  void carry_out(const Order& order);
  void publish(const Order& order);
  void subscribe(const Order& order);
  bool is_open() const { return !natsConnection_IsClosed(connection_); }

  const Plan plan_;
  const std::shared_ptr<Mailbox> mailbox_;
  natsConnection* connection_ = nullptr;
  std::optional<Descriptor> socket_;  // a duplicate, since nats.c closes its own at any time
  std::map<SubscriptionNumber, natsSubscription*> subscriptions_;
  std::string last_denial_;
  bool unwritten_ = false;
  bool finished_ = false;
  std::atomic<bool> heard_{true}, ping_due_{false}, finishing_{false};
};

}  // namespace spillway::cluster::nats
