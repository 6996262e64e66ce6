#include "cluster/log/log_reader.hpp"

#include <utility>

namespace spillway::cluster::replicated {
namespace {

constexpr Sequence kFetchWindow = 16;
// Live messages past this limit are dropped, and fetched when they are next.
constexpr std::size_t kMaxBytesAhead = std::size_t{32} << 20;

}  // namespace

LogReader::LogReader(const LogStream& stream, Callbacks callbacks)
    : stream_(stream), callbacks_(std::move(callbacks)) {
  live_ = stream_.follow([this](Sequence sequence, std::string_view bytes) {
    note_sequence(sequence);
    const bool again = sequence <= std::exchange(last_live_, sequence);
    if (sequence < next_) return callbacks_.old(bytes, again);
    if (ahead_bytes_ < kMaxBytesAhead) keep(sequence, std::string(bytes));
    callbacks_.ready();
  });
}

void LogReader::reset() {
  seek(0);
  known_ = 0;
  ahead_.clear();
  ahead_bytes_ = 0;
}

void LogReader::seek(Sequence next) {
  next_ = next;
  stream_.cancel_calls();
  requested_.clear();
  backing_off_ = false;
  for (auto at = ahead_.begin(); at != ahead_.end() && at->first < next; at = ahead_.erase(at)) {
    ahead_bytes_ -= at->second.size();
  }
}

void LogReader::keep(Sequence sequence, std::string&& bytes) {
  const std::size_t size = bytes.size();
  if (ahead_.try_emplace(sequence, std::move(bytes)).second) ahead_bytes_ += size;
}

std::optional<nats::StoredMessage> LogReader::take() {
  auto found = ahead_.extract(next_);
  if (!found) return {};
  ahead_bytes_ -= found.mapped().size();
  return nats::StoredMessage{.sequence = next_++, .data = std::move(found.mapped())};
}

void LogReader::fetch() {
  if (next_ == 0 || backing_off_) return;
  for (Sequence sequence = next_; sequence <= known_ && sequence < next_ + kFetchWindow;
       ++sequence) {
    if (ahead_.contains(sequence) || !requested_.insert(sequence).second) continue;
    stream_.get(sequence, [this, sequence](auto found) { on_fetched(sequence, std::move(found)); });
  }
}

void LogReader::retry() {
  backing_off_ = false;
  fetch();
}

void LogReader::on_fetched(Sequence sequence, Expected<nats::Found, ClusterError> found) {
  requested_.erase(sequence);
  if (sequence < next_) return;
  if (found && *found) {
    keep(sequence, std::move((*found)->data));
    return callbacks_.ready();
  }
  backing_off_ = true;
  if (!found) return callbacks_.error(found.error());
  if (sequence == next_) callbacks_.missing();
}

}  // namespace spillway::cluster::replicated
