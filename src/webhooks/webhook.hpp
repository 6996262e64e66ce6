// A member of a queue that POSTs each delivery to a URL. It uses the queue's procedures like any
// client, so it works alike on one node and in a cluster. Owned by the realm's thread.
#pragma once

#include <deque>
#include <memory>
#include <random>
#include <set>

#include "base/throttled_log.hpp"
#include "webhooks/delivery.hpp"
#include "webhooks/local_session.hpp"

namespace spillway::webhooks {

class Webhook : public std::enable_shared_from_this<Webhook> {
 public:
  using Http = transports::HttpClient;

  // What a realm's webhooks share. It must outlive them.
  struct Context {
    realm::Realm& realm;
    std::function<void(Http::Request, Http::Callback)> send;
    std::function<std::chrono::sys_seconds()> wall_clock;
    std::function<bool()> is_realm_ready;
  };

  struct Counts {
    std::uint64_t delivered = 0;
    std::uint64_t failed = 0;
    std::uint64_t dead = 0;  // the failures that were an event's last attempt
  };

  Webhook(const Context& context, Settings settings);

  // The stream and the queue must be the same as before.
  void reconfigure(Settings settings);
  // Hands back what it holds, and ends its session. It may be destroyed once is_stopped().
  void stop();
  bool is_stopped() const { return is_stopping_ && !session_.is_open(); }

  const Settings& settings() const { return settings_; }
  const Counts& counts() const { return counts_; }
  bool is_member() const { return is_member_; }
  std::size_t in_flight() const { return in_flight_; }
  // An entry of spillway.webhook.list.
  Value describe() const;

 private:
  void join();
  void on_joined(const Expected<Value>& result);
  void on_event(std::string_view topic, std::string_view json);
  void on_close(const std::string& reason);
  void lose_membership();
  void send_waiting();
  void on_response(const Delivery& delivery, const Expected<Http::Response>& response);
  void pause_for(Milliseconds time);
  void touch_held();
  Value queue_name() const { return {{"stream", settings_.stream}, {"queue", settings_.queue}}; }
  void warn(std::string_view what);

  const Context& context_;
  Settings settings_;
  LocalSession session_;
  bool is_member_ = false;
  bool is_stopping_ = false;
  std::uint64_t max_attempts_ = 0;  // the queue's own
  Milliseconds touch_interval_{};
  std::set<std::uint64_t> held_;  // the deliveries that wait or are in flight
  std::deque<Delivery> waiting_;
  std::size_t in_flight_ = 0;
  Counts counts_;
  std::string last_error_;  // empty after a success
  std::minstd_rand random_{std::random_device{}()};
  ThrottledLog log_;
  Instant paused_until_;
  Timer join_timer_;
  Timer pause_timer_;
  Timer touch_timer_;
};

}  // namespace spillway::webhooks
