#include "cluster/link/link.hpp"

#include <array>

#include "policy/log.hpp"
#include "wamp/random_id.hpp"

namespace spillway::cluster {

std::string_view name_of(Link::Health health) {
  return std::array{"up", "slow", "unreachable"}.at(static_cast<std::size_t>(health));
}

Link::Link(const Environment& environment, const Log& log, Handler& handler, Ends ends)
    : environment_(environment),
      log_(log),
      handler_(handler),
      ends_(std::move(ends)),
      stand_in_(wamp::random_id<SessionId>(), *this),
      flusher_(environment, [this] { flush(); }),
      channel_(ends_.self, *this),
      last_heard_(environment.timers().now()) {
  environment.realm.add_stand_in(stand_in_);
  open_outbox();
}

Link::~Link() { environment_.realm.remove_stand_in(stand_in_); }

std::uint64_t Link::queued_bytes() const {
  return batch_.size() + outbox_->report().queued_bytes + channel_.unacknowledged();
}

// It may be inside the broker or the dealer, so what follows from it waits for flush().
void Link::on_heavy_load() {
  if (batch_.size() >= kBatchSize) write_batch();
  if (stand_in_.congested) environment_.realm.courier().pace_sender(stand_in_);
}

void Link::write_batch() {
  if (!batch_.empty()) outbox_->push(Frame::copy_of(batch_, {FrameKind::meta_event}));
  if (batch_.capacity() > 4 * kBatchSize) batch_ = std::string();
  batch_.clear();
  outbox_->flush();
}

void Link::flush() {
  write_batch();
  if (std::exchange(evicted_, false)) {
    open_outbox();
    send(Record::lost);
    handler_.on_overflow(*this);
  }
  review_health();
}

void Link::open_outbox() {
  policy::Outbox::Owner& owner = *this;
  outbox_ = std::make_unique<policy::Outbox>(environment_.outboxes, owner, channel_, info());
}

void Link::receive(const Packet& packet) {
  last_heard_ = environment_.timers().now();
  applied_there_ = packet.applied;
  review_health();
  channel_.receive(packet, last_heard_);
}

void Link::beat() {
  channel_.send_status();
  review_health();
}

void Link::review_health() {
  const bool silent = environment_.timers().now() - last_heard_ > environment_.settings.lease;
  const Health health = silent ? Health::unreachable : slow_ ? Health::slow : Health::up;
  if (std::exchange(health_, health) != health) handler_.on_health(*this);
}

void Link::transmit(std::string_view packet) { environment_.bus.publish(ends_.subject, packet); }

bool Link::wants_more() const { return !stand_in_.is_paused() && !environment_.is_behind(); }

void Link::pause(bool paused) {
  if (!paused) channel_.send_status();
}

void Link::on_bytes(std::string_view bytes) {
  if (partial_.empty()) {
    partial_ = handle_records(bytes);
  } else {
    partial_ += bytes;
    const std::string_view rest = handle_records(partial_);
    if (rest.size() < partial_.size()) partial_ = std::string(rest);
  }
  handler_.on_drained(*this);
}

std::string_view Link::handle_records(std::string_view bytes) {
  realm::Courier& courier = environment_.realm.courier();
  for (wire::Reader reader(bytes);; bytes = reader.rest()) {
    wire::Reader fields(reader.text());
    if (!reader.intact()) break;
    courier.set_sender(&stand_in_);
    handler_.on_record(*this, fields.get<Record>(), fields);
  }
  courier.set_sender(nullptr);
  return bytes;
}

void Link::on_slow(policy::Bound /*limit*/, const policy::BacklogReport& /*report*/) {
  slow_ = true;
  flusher_.request();
}

void Link::on_recovered(std::uint64_t /*dropped*/) {
  slow_ = false;
  flusher_.request();
}

void Link::on_evicted(policy::Bound reason) {
  spdlog::warn("realm {}: dropped the backlog of node {}, which ran into a limit: {}",
               environment_.realm_name(), node(), policy::name_of(reason));
  evicted_ = true;
  slow_ = false;
  flusher_.request();
}

void Link::on_congested(bool congested) {
  stand_in_.congested = congested;
  if (!congested) environment_.realm.release_paced_senders(stand_in_);
}

}  // namespace spillway::cluster
