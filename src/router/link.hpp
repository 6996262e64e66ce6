// One client's connection inside the router: its transport and its outbox, on its worker's thread.
// It lives until its transport has closed and its realm has acknowledged that. Hand-offs keep their
// order, so none can reach a link or a seat that is gone.
#pragma once

#include <memory>
#include <optional>

#include "policy/outbox.hpp"
#include "router/census.hpp"
#include "router/seat.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

// Where a new connection belongs, and on what terms.
struct Placement {
  HostedRealm& hosted;
  Worker& worker;
  Census::Ticket ticket;
  std::optional<SlowClientPolicy> host_policy;
  std::optional<realm::Refusal> refusal;  // it is only to be told this
};

class Link final : private transports::Transport::Handler, private policy::Outbox::Owner {
 public:
  Link(Placement placement, std::unique_ptr<transports::Transport> transport);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() override;

  // For the worker.
  void schedule_flush() override;
  void flush();
  bool has_backlog() const override { return outbox_.has_backlog(); }
  void on_crew_caught_up();
  // Ends a drain that has run out of time.
  void give_up();

  // For the seat.
  void deliver(const FrameRef& frame) {
    outbox_.push(frame);
    worker_.count_delivery(outbox_.fresh_bytes());
  }
  void set_policy(const SlowClientPolicy& policy) { outbox_.set_policy(policy); }
  void pause_for_realm(bool paused);
  policy::BacklogReport report();
  void close(policy::Farewell farewell);

 private:
  enum class State : std::uint8_t { open, deaf, closing };

  void on_message(std::string_view bytes) override;
  void on_writable() override { outbox_.on_writable(); }
  void on_fault(std::string_view cause) override;
  void on_closed(std::string_view cause) override;

  std::function<void()> flush_waker() override { return worker_.flush_waker(*this); }
  void on_slow(policy::Bound limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_evicted(policy::Bound reason) override;
  void on_congested(bool congested) override;
  policy::BacklogTotals* totals() override { return &hosted_.backlogs; }

  bool is_at_home() const { return &worker_ == &hosted_.home; }
  // Calls a method of the realm for this session, later and on the realm's thread.
  template <class Method, class... Arguments>
  void tell_realm(Method method, Arguments... arguments);
  void update_pause();
  void drop_backlog(std::string_view why);
  void finish(const policy::Farewell& farewell);

  Census::Ticket ticket_;
  HostedRealm& hosted_;
  Worker& worker_;
  std::unique_ptr<transports::Transport> transport_;
  const Serializer serializer_;
  State state_ = State::open;
  bool flush_scheduled_ = false;
  bool paused_for_realm_ = false;
  bool paused_for_crew_ = false;
  policy::Outbox outbox_;
  Seat seat_;
  std::unique_ptr<policy::Farewell> after_drain_;
};

}  // namespace spillway::router
