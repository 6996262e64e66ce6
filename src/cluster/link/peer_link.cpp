#include "cluster/link/peer_link.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::cluster {

std::string_view name_of(PeerLink::Health health) {
  return std::array{"up", "slow", "unreachable"}.at(static_cast<std::size_t>(health));
}

PeerLink::PeerLink(const Environment& environment, const Log& log, Handler& handler, Config config)
    : environment_(environment),
      log_(log),
      handler_(handler),
      config_(std::move(config)),
      link_session_(wamp::random_id<SessionId>(), *this),
      flusher_(environment, [this] { flush(); }),
      stream_(config_.self, *this),
      slicer_(environment.timers(),
              [this](const Packet& piece) { stream_.receive(piece, environment_.timers().now()); }),
      last_received_(environment.timers().now()) {
  environment.realm.add_link_session(link_session_);
  open_outbox();
}

PeerLink::~PeerLink() { environment_.realm.remove_link_session(link_session_); }

std::uint64_t PeerLink::queued_bytes() const {
  return batch_.size() + outbox_->report().queued_bytes + stream_.unacknowledged();
}

// This may run inside the broker or the dealer, so handlers are notified later, by flush().
void PeerLink::on_heavy_load() {
  if (batch_.size() >= kBatchSize) write_batch();
  if (link_session_.congested) environment_.realm.message_sender().throttle_source(link_session_);
}

void PeerLink::write_batch() {
  if (!batch_.empty()) outbox_->push(Frame::copy_of(batch_, {FrameKind::meta_event}));
  if (batch_.capacity() > 4 * kBatchSize) batch_ = std::string();
  batch_.clear();
  outbox_->flush();
}

void PeerLink::flush() {
  write_batch();
  if (std::exchange(evicted_, false)) {
    open_outbox();
    send(LinkMessage::lost);
    handler_.on_overflow(*this);
  }
  update_health();
}

void PeerLink::open_outbox() {
  policy::Outbox::Owner& owner = *this;
  outbox_ = std::make_unique<policy::Outbox>(environment_.outboxes, owner, stream_, info());
}

void PeerLink::receive(const Packet& packet) {
  last_received_ = environment_.timers().now();
  peer_applied_ = packet.applied;
  update_health();
  slicer_.receive(packet);
}

void PeerLink::send_status() {
  repeats_ = kRepeats;
  stream_.send_status();
}

void PeerLink::heartbeat() {
  constexpr int kIdleHeartbeatsPerLease = 6;
  const Instant now = environment_.timers().now();
  if (!stream_.is_at_rest() || health_ != Health::up) repeats_ = kRepeats;
  const Duration idle_interval =
      std::min<Duration>(config_.lease / kIdleHeartbeatsPerLease, std::chrono::seconds(1));
  if (repeats_ > 0 || now - last_heartbeat_ >= idle_interval) {
    if (repeats_ > 0) --repeats_;
    last_heartbeat_ = now;
    stream_.send_status();
  }
  update_health();
}

void PeerLink::update_health() {
  const bool silent = environment_.timers().now() - last_received_ > environment_.settings.lease;
  const Health health = silent ? Health::unreachable : slow_ ? Health::slow : Health::up;
  if (std::exchange(health_, health) != health) handler_.on_health(*this);
}

void PeerLink::transmit(std::string_view packet) {
  environment_.bus.publish(config_.subject, packet);
}

bool PeerLink::can_receive() const {
  return !link_session_.is_paused() && !environment_.is_behind();
}

void PeerLink::pause(bool paused) {
  if (!paused) send_status();
}

void PeerLink::on_bytes(std::string_view bytes) {
  if (partial_.empty()) {
    partial_ = handle_messages(bytes);
  } else {
    partial_ += bytes;
    const std::string_view rest = handle_messages(partial_);
    if (rest.size() < partial_.size()) partial_ = std::string(rest);
  }
  handler_.on_drained(*this);
}

std::string_view PeerLink::handle_messages(std::string_view bytes) {
  realm::MessageSender& sender = environment_.realm.message_sender();
  for (wire::Reader reader(bytes);; bytes = reader.rest()) {
    wire::Reader fields(reader.text());
    if (!reader.intact()) break;
    sender.set_source(&link_session_);
    handler_.on_message(*this, fields.get<LinkMessage>(), fields);
  }
  sender.set_source(nullptr);
  return bytes;
}

void PeerLink::on_slow(policy::LimitKind /*limit*/, const policy::BacklogReport& /*report*/) {
  slow_ = true;
  flusher_.request();
}

void PeerLink::on_recovered(std::uint64_t /*dropped*/) {
  slow_ = false;
  flusher_.request();
}

void PeerLink::on_evicted(policy::LimitKind reason) {
  spdlog::warn("realm {}: dropped the backlog of node {}, which ran into a limit: {}",
               environment_.realm_name(), node(), policy::name_of(reason));
  evicted_ = true;
  slow_ = false;
  flusher_.request();
}

void PeerLink::on_congested(bool congested) {
  link_session_.congested = congested;
  if (!congested) environment_.realm.resume_throttled_sources(link_session_);
}

}  // namespace spillway::cluster
