// The client's WAMP session and the thread that runs its handlers. Any thread may call the public
// methods. The private methods, and state that no lock guards, belong to the session's thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>
#include <thread>
#include <unordered_map>

#include "client/inbox.hpp"
#include "client/request.hpp"
#include "client/sender.hpp"
#include "client/subscriptions.hpp"
#include "client/task_queue.hpp"
#include "transports/client_channel.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/match/uri.hpp"

namespace spillway {
namespace client {

// Saturates instead of overflowing, so that any timeout value is valid.
Instant deadline_after(std::chrono::milliseconds timeout);

}  // namespace client

class Client::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options);

  // Waits for WELCOME and starts the thread, or throws Error.
  void join(Value hello_details);
  void leave();
  // Leaves the realm, and joins or detaches the thread. The owner calls it once, as its last call.
  void release();

  SessionId id() const { return id_; }
  bool is_joined() const { return joined_; }
  transports::ClientChannel& channel() { return *channel_; }
  client::Sender& sender() { return sender_; }

  std::shared_ptr<client::Request> new_request();
  // Blocks until the request is settled. Inside a handler it keeps reading, and leaves other
  // messages queued. Throws the request's Error.
  const client::Response& await(client::Request& request);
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
  void unsubscribe(Subscription handle);
  Registration register_procedure(std::string_view uri, Value options,
                                  std::function<void(const Invocation&)> handler,
                                  OnRevoked on_revoked = {});
  void unregister(Registration registration);

  // In session_calls.cpp.
  bool dealer_times_out() const { return dealer_times_out_; }
  void cancel(client::Request& request, CancelMode mode);
  void forget_invocation(RequestId id);
  // Reads ahead for an INTERRUPT, which cannot be handled normally while a handler is running.
  bool has_interrupt_waiting(RequestId id);

 private:
  struct Procedure {
    std::string uri;
    wamp::Match match = wamp::Match::exact;
    std::function<void(const Invocation&)> handler;
    OnRevoked on_revoked;
    std::uint64_t since = 0;  // the Inbox position of its REGISTERED
  };

  bool on_own_thread() const;
  // The views in the result are valid as long as `frame` is.
  wamp::Message await_login_reply(FrameRef& frame, Instant deadline);
  void run();
  void run_tasks();
  void handle_next(wamp::Decoder& decoder);
  void handle_reply(RequestId id, client::Outcome outcome, std::uint64_t position);
  void pump_until_settled(client::Request& request);
  void settle(client::Request& request, client::Outcome outcome);
  void abort(const std::string& cause);
  void await_goodbye();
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
  void notify_revoked(const OnRevoked& handler, std::string_view uri, const Value& details);

  // In session_calls.cpp.
  void handle_progress(RequestId id, const Result& result);
  void send_cancel(RequestId id, CancelMode mode);
  void expire_calls();
  void watch_for_interrupt(const std::shared_ptr<Invocation::Impl>& invocation);
  void interrupt(RequestId id);
  void interrupt_all();

  std::unique_ptr<transports::ClientChannel> channel_;
  ClientOptions options_;
  client::Sender sender_{*channel_};
  SessionId id_{};
  bool dealer_cancels_ = false;
  bool dealer_times_out_ = false;
  std::thread thread_;
  std::atomic<std::uint64_t> last_handle_ = 0;
  std::atomic<bool> joined_ = false;
  std::atomic<bool> leaving_ = false;
  client::TaskQueue tasks_{[this] {
    if (!on_own_thread()) channel_->wake();
  }};

  std::mutex mutex_;  // guards this group
  bool finished_ = false;
  std::condition_variable has_finished_;

  std::mutex invocations_mutex_;
  std::unordered_map<RequestId, std::weak_ptr<Invocation::Impl>> invocations_;

  client::Inbox inbox_{*channel_};
  wamp::Decoder decoder_{client::kMaxNesting};
  wamp::Arguments event_arguments_;
  client::Subscriptions subscriptions_;
  std::unordered_map<RegistrationId, std::shared_ptr<const Procedure>> procedures_;
  std::optional<SessionEnd> end_;
  std::uint64_t events_discarded_ = 0;
};

}  // namespace spillway
