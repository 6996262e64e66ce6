// One client's connection inside the router. It owns the transport, decodes messages, and passes
// them to its ClientSession. After a GOODBYE it has no session, until a HELLO opens the next one.
// Owned by its worker's thread. It lives until its transport has closed.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/thread_checker.hpp"
#include "policy/peer.hpp"
#include "router/connection_dispatcher.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

class ClientConnection final : private transports::Transport::Handler,
                               private policy::FairScheduler::Client {
 public:
  ClientConnection(ConnectionDispatcher& dispatcher, Worker& worker, ConnectionTracker::Guard guard,
                   std::unique_ptr<transports::Transport> transport);

  // Sends ABORT and closes instead, if the destination is a refusal.
  void open_session(const Destination& destination,
                    const std::optional<SlowClientPolicy>& host_policy = {});

  // Called by the Worker.
  void on_handoff_drained();
  // Ends a drain that has timed out.
  void force_close();
  // Closes a connection whose session has ended with GOODBYE.
  void close_if_idle();

  // Called by the session.
  transports::Transport& transport() { return *transport_; }
  void pause_for_realm(bool paused);
  void set_rate_limit(const policy::RateLimit& limit);
  void on_draining();
  // Sends the session's last message. `dropped` is the total of events that the session lost.
  void on_session_ended(const policy::CloseRequest& close_request, std::uint64_t dropped);

 private:
  enum class State : std::uint8_t {
    open,
    aborting,  // the realm is about to send ABORT
    draining,  // the session sends its backlog, and then GOODBYE
    leaving,   // from the client's GOODBYE until the realm's reply
    idle,      // from then until the next HELLO
    closing,
  };

  // Exists from the client's first GOODBYE.
  struct Rejoin {
    Rejoin(Timers& timers, std::function<void()> on_timeout)
        : deadline(timers, std::move(on_timeout)) {}

    Timer deadline;
    std::deque<std::string> unread;  // messages after GOODBYE; reading pauses unless it is empty
    std::optional<policy::CloseRequest> unsent_goodbye;
    std::uint64_t dropped = 0;  // by the last session
  };

  // Exists while the session has a rate limit. It outlasts a GOODBYE, so that joining again brings
  // no new allowance.
  struct Throttle {
    Throttle(Timers& timers, std::function<void()> on_allowed)
        : pause(timers, std::move(on_allowed)) {}

    policy::RateLimiter limiter;
    Timer pause;
  };

  bool may_read() override;
  void on_input() override { worker_.begin_slice(); }
  void on_message(std::string_view bytes) override;
  void on_writable() override;
  void on_fault(std::string_view cause) override;
  void on_closed(std::string_view cause) override;
  void on_checkpoint(std::string_view bytes) override;
  void on_rate_limited(Duration delay) override;
  bool has_backlog() const override;

  void receive(std::string_view bytes);
  // Returns false if the message was refused.
  bool inspect(const wamp::Message& message, std::size_t size);
  void charge_rate(std::size_t size);
  void run_slice() override;
  void update_pause();
  void close(const policy::CloseRequest& close_request, std::uint64_t dropped);

  void begin_leaving();
  void send_goodbye();
  void read_after_goodbye();
  void open_session_if_hello(std::string_view bytes);

  const ConnectionTracker::Guard guard_;
  ConnectionDispatcher& dispatcher_;
  Worker& worker_;
  const std::unique_ptr<transports::Transport> transport_;
  ClientSession* session_ = nullptr;  // null while idle or closing
  const Serializer serializer_;
  const bool gets_utf8_;  // the transport has checked that
  State state_ = State::idle;
  bool paused_for_realm_ = false;
  bool paused_for_handoff_ = false;
  bool has_waited_to_read_ = false;
  std::uint8_t reads_as_new_ = 3;  // enough for a login and the first subscriptions
  std::unique_ptr<Rejoin> rejoin_;
  std::unique_ptr<Throttle> throttle_;
  [[no_unique_address]] ThreadChecker thread_checker_;
};

}  // namespace spillway::router
