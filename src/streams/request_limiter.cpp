#include "streams/request_limiter.hpp"

#include <utility>

namespace spillway::streams {

RequestLimiter::RequestLimiter(Realm& realm) : realm_(realm) { realm.add_observer(*this); }

bool RequestLimiter::may_call(SessionId id) const {
  const auto found = loads_.find(id);
  return found == loads_.end() || !found->second.is_full;
}

bool RequestLimiter::may_read(SessionId id) const {
  const auto found = loads_.find(id);
  return found == loads_.end() || found->second.reads < kMaxReads;
}

void RequestLimiter::begin_call(SessionId id) {
  if (realm_.find(id) != nullptr) begin(id, kCallWeight);
}

void RequestLimiter::begin_publication(Session& publisher) {
  if (publisher.state != Session::State::joined) return;
  Load& load = begin(publisher.id, 1);
  if (load.is_full && !std::exchange(load.paused_while_full, true)) publisher.pause();
}

void RequestLimiter::pause_until_done(Session& session) {
  Load* load = find(session.id);
  if (load == nullptr || load->pending == 0 || session.state != Session::State::joined) return;
  if (!std::exchange(load->paused_until_done, true)) session.pause();
}

RequestLimiter::Load& RequestLimiter::begin(SessionId id, std::size_t weight) {
  Load& load = loads_[id];
  load.pending += weight;
  load.is_full = load.is_full || load.pending >= kMaxPublications;
  return load;
}

void RequestLimiter::end(SessionId id, std::size_t weight) {
  Load* load = find(id);
  if (load == nullptr) return;
  const auto resume_if = [&](bool& is_paused) {
    if (!std::exchange(is_paused, false)) return;
    if (Session* session = realm_.find(id)) session->resume();
  };
  load->pending -= weight;
  if (load->pending == 0) resume_if(load->paused_until_done);
  if (!load->is_full || load->pending > kMaxPublications / 2) return;
  load->is_full = false;
  resume_if(load->paused_while_full);
  if (!stopped_) realm_.retry_deferred(id);
}

void RequestLimiter::begin_read(SessionId id) {
  if (realm_.find(id) != nullptr) ++loads_[id].reads;
}

void RequestLimiter::end_read(SessionId id) {
  Load* load = find(id);
  if (load == nullptr || --load->reads != kMaxReads - 1 || stopped_) return;
  if (load->waiting_reads.empty()) return realm_.retry_deferred(id);
  const std::function<void()> read = std::move(load->waiting_reads.front());
  load->waiting_reads.pop_front();
  read();
}

void RequestLimiter::read_when_possible(SessionId id, std::function<void()> read) {
  if (may_read(id)) return read();
  loads_[id].waiting_reads.push_back(std::move(read));
}

RequestLimiter::Load* RequestLimiter::find(SessionId id) {
  const auto found = loads_.find(id);
  return found != loads_.end() ? &found->second : nullptr;
}

}  // namespace spillway::streams
