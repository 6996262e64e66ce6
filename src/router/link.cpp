#include "router/link.hpp"

#include "policy/log.hpp"
#include "router/farewell.hpp"

namespace spillway::router {

using policy::Farewell;
using realm::Realm;

Link::Link(Placement placement, std::unique_ptr<transports::Transport> transport)
    : ticket_(std::move(placement.ticket)),
      hosted_(placement.hosted),
      worker_(placement.worker),
      transport_(std::move(transport)),
      serializer_(transport_->info().serializer),
      outbox_(worker_.outbox_context(), *this, *transport_, transport_->info()),
      seat_(hosted_, *this, worker_, transport_->info()) {
  transport_->start(*this);
  if (placement.refusal) {
    finish(
        {Farewell::Kind::abort, std::string(placement.refusal->uri), placement.refusal->message});
  } else if (is_at_home()) {
    seat_.open(placement.host_policy);
  } else {
    worker_.hand_off(hosted_.home, [this, policy = placement.host_policy] { seat_.open(policy); });
  }
}

Link::~Link() { --(is_at_home() ? hosted_.links_at_home : hosted_.links_away); }

template <class Method, class... Arguments>
void Link::tell_realm(Method method, Arguments... arguments) {
  worker_.hand_off(hosted_.home, [this, method, arguments...] {
    (hosted_.realm.*method)(seat_.session(), arguments...);
  });
}

void Link::schedule_flush() {
  if (!std::exchange(flush_scheduled_, true)) worker_.schedule_flush(*this);
}

void Link::flush() {
  flush_scheduled_ = false;
  outbox_.flush();
  if (after_drain_ && outbox_.empty()) finish(*after_drain_);
}

void Link::on_crew_caught_up() {
  paused_for_crew_ = false;
  update_pause();
}

void Link::give_up() {
  if (after_drain_) finish(*after_drain_);
}

void Link::pause_for_realm(bool paused) {
  paused_for_realm_ = paused;
  update_pause();
}

policy::BacklogReport Link::report() {
  outbox_.flush();
  return outbox_.report();
}

void Link::close(Farewell farewell) {
  // What the router's own batching has held back is not a backlog.
  outbox_.flush();
  if (state_ == State::closing) return;
  if (farewell.kind != Farewell::Kind::goodbye_after_drain || outbox_.empty()) {
    return finish(farewell);
  }
  state_ = State::deaf;
  after_drain_ = std::make_unique<Farewell>(std::move(farewell));
}

void Link::on_message(std::string_view bytes) {
  if (state_ != State::open) return;
  auto message = worker_.decoder().decode(serializer_, bytes);
  if (!message) return on_fault(message.error().message);
  if (is_at_home()) {
    seat_.receive(*message);
  } else {
    worker_.hand_off(hosted_.home, seat_, std::move(*message));
  }
  worker_.between_messages();

  if (worker_.crew_is_behind() && hosted_.links_away > 0 && !paused_for_crew_) {
    paused_for_crew_ = true;
    worker_.wait_for_crew(*this);
    update_pause();
  }
}

// The ABORT comes by way of the realm, behind the replies to earlier messages.
void Link::on_fault(std::string_view cause) {
  if (after_drain_) return give_up();
  if (state_ != State::open) return;
  state_ = State::deaf;
  tell_realm(&Realm::abort, realm::Refusal{realm::error::kProtocolViolation, std::string(cause)});
}

void Link::on_closed(std::string_view cause) {
  state_ = State::closing;
  drop_backlog(cause);
  worker_.hand_off(hosted_.home, [this] {
    hosted_.realm.lose(seat_.session());
    hosted_.home.hand_off(worker_, [this] { worker_.retire(*this); });
  });
}

void Link::on_slow(policy::Bound limit, const policy::BacklogReport& report) {
  tell_realm(&Realm::on_slow, limit, report);
}

void Link::on_recovered(std::uint64_t dropped) { tell_realm(&Realm::on_recovered, dropped); }

void Link::on_evicted(policy::Bound reason) {
  const std::uint64_t dropped = outbox_.report().dropped;
  ticket_->note_undelivered(dropped);
  finish({Farewell::Kind::goodbye, std::string(realm::reason::kSlowClient),
          fmt::format("this session's backlog ran into a limit: {}", policy::name_of(reason))});
  tell_realm(&Realm::on_evicted, reason, dropped);
}

void Link::on_congested(bool congested) { tell_realm(&Realm::on_congested, congested); }

void Link::update_pause() {
  if (state_ != State::closing) transport_->pause_reading(paused_for_realm_ || paused_for_crew_);
}

void Link::drop_backlog(std::string_view why) {
  const std::uint64_t undelivered = outbox_.report().queued_events;
  const bool had_backlog = outbox_.has_backlog();
  outbox_.close();
  if (undelivered == 0 || !had_backlog) return;
  ticket_->note_undelivered(undelivered);
  spdlog::warn("realm {}: session {} ended with {} events undelivered: {}", hosted_.name,
               number(seat_.session()), undelivered, quote(why));
}

void Link::finish(const Farewell& farewell) {
  if (std::exchange(state_, State::closing) == State::closing) return;
  drop_backlog(farewell.reason);
  close_with(*transport_, farewell, outbox_.report().dropped);
}

}  // namespace spillway::router
