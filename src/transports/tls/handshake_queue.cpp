#include "transports/tls/handshake_queue.hpp"

#include <utility>

namespace spillway::transports {

TlsHandshakeQueue::Ticket::Ticket(TlsHandshakeQueue& queue, const std::string& origin,
                                  std::function<void()> on_start, std::function<void()> on_stalled)
    : queue_(queue), on_start_(std::move(on_start)), on_stalled_(std::move(on_stalled)) {
  const auto [entry, is_new] = queue.origins_.try_emplace(origin);
  if (is_new) entry->second = queue.rotation_.insert(queue.rotation_.end(), {origin, {}});
  origin_ = entry->second;
  position_ = origin_->waiting.insert(origin_->waiting.end(), this);
  if (!queue.next_.running()) queue.schedule();
}

TlsHandshakeQueue::Ticket::~Ticket() {
  if (origin_ != queue_.rotation_.end()) {
    queue_.stop_waiting(*this);
    return;
  }
  queue_.started_.erase(position_);
  queue_.schedule();
}

void TlsHandshakeQueue::schedule() {
  if (rotation_.empty()) return next_.cancel();
  next_.start_at(started_.size() < places_ ? timers_.now()
                                           : started_.front()->started_ + patience_);
}

// The callbacks are moved out first, because they may destroy their ticket.
void TlsHandshakeQueue::start_next() {
  if (rotation_.empty()) return;
  if (started_.size() >= places_) return std::exchange(started_.front()->on_stalled_, nullptr)();

  Ticket& ticket = *rotation_.front().waiting.front();
  rotation_.splice(rotation_.end(), rotation_, rotation_.begin());
  stop_waiting(ticket);
  ticket.position_ = started_.insert(started_.end(), &ticket);
  ticket.started_ = timers_.now();
  schedule();
  std::exchange(ticket.on_start_, nullptr)();
}

void TlsHandshakeQueue::stop_waiting(Ticket& ticket) {
  const auto origin = std::exchange(ticket.origin_, rotation_.end());
  origin->waiting.erase(ticket.position_);
  if (!origin->waiting.empty()) return;
  origins_.erase(origin->name);
  rotation_.erase(origin);
}

}  // namespace spillway::transports
