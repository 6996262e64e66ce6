#include "streams/request_limiter.hpp"

namespace spillway::streams {
namespace {

// The session fills one batch while the store works on the other.
constexpr std::size_t kMaxBatches = 2;

}  // namespace

RequestLimiter::RequestLimiter(Realm& realm, Store& store) : realm_(realm), store_(store) {
  realm.add_observer(*this);
}

bool RequestLimiter::may_call(SessionId id) const {
  const auto found = loads_.find(id);
  return found == loads_.end() || found->second.batches < kMaxBatches;
}

bool RequestLimiter::may_read(SessionId id) const {
  const auto found = loads_.find(id);
  return found == loads_.end() || found->second.reads < kMaxReads;
}

void RequestLimiter::count_call(SessionId id) {
  if (realm_.find(id) != nullptr) count(id, kMaxPublications / kMaxCalls);
}

void RequestLimiter::count_publication(Session& publisher) {
  if (publisher.state != Session::State::joined) return;
  Load& load = count(publisher.id, 1);
  if (load.batches >= kMaxBatches && !std::exchange(load.paused, true)) publisher.pause();
}

RequestLimiter::Load& RequestLimiter::count(SessionId id, std::size_t weight) {
  Load& load = loads_[id];
  load.in_open_batch += weight;
  if (load.in_open_batch < kMaxPublications / kMaxBatches) return load;
  load.in_open_batch = 0;
  ++load.batches;
  store_.after_pending([this, id] { end_batch(id); });
  return load;
}

void RequestLimiter::end_batch(SessionId id) {
  Load* load = find(id);
  if (load == nullptr || --load->batches != kMaxBatches - 1) return;
  Session* session = realm_.find(id);
  if (std::exchange(load->paused, false) && session != nullptr) session->resume();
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
