// The client's WAMP session, or its sessions in turn if it reconnects, and the thread that runs its
// handlers. Any thread may call the public methods. The private methods, and state that no lock
// guards, belong to the session's thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "client/connection.hpp"
#include "client/in_flight_window.hpp"
#include "client/reconnector.hpp"
#include "client/request.hpp"
#include "client/subscriptions.hpp"
#include "client/task_queue.hpp"
#include "transports/client_channel.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/match/uri.hpp"

namespace spillway {
namespace client {

// Saturates instead of overflowing, so that any timeout value is valid.
Instant deadline_after(std::chrono::milliseconds timeout);

// The WAMP options in the `extra` of a public options struct. Throws Error.
Value options_from(const Value& extra);
// Throws Error unless `topic` is a URI.
void check_topic(std::string_view topic);

}  // namespace client

class Client::Impl : public std::enable_shared_from_this<Impl> {
 public:
  // A request that asks a new session for something that the former one had.
  struct Renewal {
    std::shared_ptr<client::Request> request;
    std::string uri;
    std::function<void(const Error&)> on_refused;
  };

  // Has state in the router that ends with a session. It is called on the session's thread.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_disconnect() = 0;
    // Sends its requests and adds them, or throws Error.
    virtual void renew(std::vector<Renewal>& renewals) = 0;
  };

  // Without a `reconnector`, the client ends with its first connection.
  Impl(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options,
       std::unique_ptr<client::Reconnector> reconnector = nullptr);

  // Throws Error if the client was moved from.
  static Impl& of(const Client& client) { return client.impl(); }

  // Waits for WELCOME and starts the thread, or throws Error.
  void join(Value hello_details);
  void leave();
  // Leaves the realm, and joins or detaches the thread. The owner calls it once, as its last call.
  void release();

  SessionId id() const { return connection()->session; }
  bool is_joined() const { return joined_; }
  // The latest one that joined. Sending fails once it has ended.
  std::shared_ptr<client::Connection> connection() const;

  std::shared_ptr<client::Request> new_request();
  // Inside a handler it keeps reading, and leaves other messages queued.
  void wait_until_settled(client::Request& request);
  // Likewise, and then throws the request's Error.
  const client::Response& await(client::Request& request);
  client::InFlightWindow& in_flight() { return in_flight_; }
  // Throws if a handler is about to wait for a procedure that only its own thread could run.
  void refuse_call_to_self(std::string_view procedure) const;
  // Runs the task on the session's thread, between handlers. Returns false once the session has
  // ended.
  bool post(client::Task task) { return tasks_.add(std::move(task)); }
  // Like post(), but not before `when`. If the session ends first, the task is destroyed unrun.
  bool post_at(Instant when, client::Task task) { return tasks_.add_at(when, std::move(task)); }

  // In session_roles.cpp.
  using OnRevoked = std::function<void(const std::string&)>;
  Subscription subscribe(std::string topic, Value options,
                         std::function<void(const Event&)> handler, OnRevoked on_revoked = {});
  void unsubscribe(Subscription handle, Instant deadline = Instant::max());
  // Asks for an acknowledgement if there is a `request`. It does not wait for that.
  void publish(const std::shared_ptr<client::Request>& request, std::string_view topic,
               const Value& args, const Value& kwargs, const PublishOptions& options) const;
  Registration register_procedure(std::string_view uri, Value options,
                                  std::function<void(const Invocation&)> handler,
                                  OnRevoked on_revoked = {});
  void unregister(Registration registration);

  // In session_calls.cpp.
  // Does not wait for the result.
  void call(const std::shared_ptr<client::Request>& request, std::string_view procedure,
            const wamp::Payload& payload, const CallOptions& options) const;
  void call(const std::shared_ptr<client::Request>& request, std::string_view procedure,
            const Value& args, const Value& kwargs, const CallOptions& options) const;
  void cancel(client::Request& request, CancelMode mode);
  void forget_invocation(RequestId id);
  // Reads ahead for an INTERRUPT, which cannot be handled normally while a handler is running.
  bool has_interrupt_waiting(RequestId id);

  // In session_reconnect.cpp. For the session's thread only.
  void add_observer(std::weak_ptr<Observer> observer);

 private:
  struct Procedure {
    std::string uri;
    wamp::Match match = wamp::Match::exact;
    std::function<void(const Invocation&)> handler;
    OnRevoked on_revoked;
    std::uint64_t since = 0;  // the Inbox position of its REGISTERED
    Value options;
    Registration handle{};
    bool is_unwanted = false;  // UNREGISTER was sent, so a later session must not register it
  };

  bool on_own_thread() const;
  void wake();
  void run();
  void serve_connection();
  void run_tasks();
  void handle_next(wamp::Decoder& decoder);
  void handle_reply(RequestId id, const wamp::Message& reply, std::uint64_t position);
  void pump_until_settled(client::Request& request);
  void settle(client::Request& request, client::Outcome outcome);
  void abort(const std::string& cause);
  void await_goodbye();
  SessionEnd connection_lost() const;
  void close_connection(const std::string& reason);
  void finish();
  // Runs the application's code, and reports what it throws.
  void run_handler(const auto& handler) const {
    try {
      handler();
    } catch (...) {
      report_handler_error();
    }
  }
  void report_handler_error() const;

  // In session_roles.cpp.
  void start_on_own_thread(const std::shared_ptr<client::Request>& request, client::Task start);
  void send_unsubscribe(SubscriptionId subscription);
  void deliver(const wamp::Event& message, std::uint64_t position);
  void invoke(wamp::Invocation& message);
  void revoke_subscription(const Value& details, std::uint64_t position);
  void revoke_registration(const Value& details, std::uint64_t position);
  void notify_revoked(const OnRevoked& handler, std::string_view uri, const std::string& reason);
  void unregister_by_handle(Registration handle, const std::shared_ptr<client::Request>& request);
  void send_unregister(RegistrationId id, const std::shared_ptr<client::Request>& request);

  // In session_calls.cpp.
  void handle_progress(RequestId id, const Result& result);
  void expire_calls();
  void watch_for_interrupt(const std::shared_ptr<Invocation::Impl>& invocation);
  void interrupt(RequestId id);
  void interrupt_all();

  // In session_reconnect.cpp. The first returns false if the client is to end.
  bool reconnect();
  void suspend(const std::string& reason);
  // Returns false if the client has left.
  bool pause_after(const SessionEnd& end);
  // Returns why it failed, if it did.
  std::optional<SessionEnd> join_again();
  void restore();
  void hang_up(std::string cause);
  void renew_subscriptions(std::vector<Renewal>& renewals);
  void renew_registrations(std::vector<Renewal>& renewals);
  std::vector<std::shared_ptr<Observer>> live_observers() const;

  // Guards this group. Only the session's thread changes it, so that one reads it without the lock.
  mutable std::mutex connection_mutex_;
  std::shared_ptr<client::Connection> connection_;
  std::weak_ptr<client::Connection> joining_;

  ClientOptions options_;
  const std::unique_ptr<client::Reconnector> reconnector_;
  client::InFlightWindow in_flight_{*this, options_.max_in_flight};
  std::thread thread_;
  std::atomic<std::uint64_t> last_handle_ = 0;
  std::atomic<bool> joined_ = false;
  std::atomic<bool> leaving_ = false;
  client::TaskQueue tasks_{[this] {
    if (!on_own_thread()) wake();
  }};

  std::mutex mutex_;  // guards this group
  bool finished_ = false;
  std::condition_variable has_finished_;

  std::mutex invocations_mutex_;
  std::unordered_map<RequestId, std::weak_ptr<Invocation::Impl>> invocations_;

  wamp::Decoder decoder_{client::kMaxNesting};
  wamp::Arguments event_arguments_;
  client::Subscriptions subscriptions_;
  std::unordered_map<RegistrationId, std::shared_ptr<Procedure>> procedures_;
  std::map<Registration, std::shared_ptr<Procedure>> detached_procedures_;  // to register again
  std::vector<std::weak_ptr<Observer>> observers_;
  decltype(ReconnectOptions::on_disconnect) on_disconnect_;
  decltype(ReconnectOptions::on_reconnect) on_reconnect_;
  decltype(ReconnectOptions::renew_secret) renew_secret_;
  std::optional<SessionEnd> end_;
  std::optional<SessionEnd> hung_up_;  // why the client has closed the connection, to try another
  std::uint64_t events_discarded_ = 0;
};

}  // namespace spillway
