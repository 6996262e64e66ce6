#include "cluster/log/feed.hpp"

#include <utility>

namespace spillway::cluster::replicated {
namespace {

constexpr Sequence kFetchWindow = 16;
// Live messages past this are read back when their turn comes.
constexpr std::size_t kMostBytesAhead = std::size_t{32} << 20;

}  // namespace

Feed::Feed(const Stream& stream, Events events) : stream_(stream), events_(std::move(events)) {
  live_ = stream_.follow([this](Sequence sequence, std::string_view bytes) {
    learn_of(sequence);
    const bool again = sequence <= std::exchange(last_live_, sequence);
    if (sequence < next_) return events_.old(bytes, again);
    if (ahead_bytes_ < kMostBytesAhead) keep(sequence, std::string(bytes));
    events_.ready();
  });
}

void Feed::reset() {
  seek(0);
  known_ = 0;
  ahead_.clear();
  ahead_bytes_ = 0;
}

void Feed::seek(Sequence next) {
  next_ = next;
  stream_.forget_calls();
  asked_.clear();
  resting_ = false;
  for (auto at = ahead_.begin(); at != ahead_.end() && at->first < next; at = ahead_.erase(at)) {
    ahead_bytes_ -= at->second.size();
  }
}

void Feed::keep(Sequence sequence, std::string&& bytes) {
  const std::size_t size = bytes.size();
  if (ahead_.try_emplace(sequence, std::move(bytes)).second) ahead_bytes_ += size;
}

std::optional<Stream::Stored> Feed::take() {
  auto found = ahead_.extract(next_);
  if (!found) return {};
  ahead_bytes_ -= found.mapped().size();
  return Stream::Stored{next_++, std::move(found.mapped())};
}

void Feed::fetch() {
  if (next_ == 0 || resting_) return;
  for (Sequence sequence = next_; sequence <= known_ && sequence < next_ + kFetchWindow;
       ++sequence) {
    if (ahead_.contains(sequence) || !asked_.insert(sequence).second) continue;
    stream_.get(sequence, [this, sequence](auto found) { on_fetched(sequence, std::move(found)); });
  }
}

void Feed::retry() {
  resting_ = false;
  fetch();
}

void Feed::on_fetched(Sequence sequence, Expected<Stream::Found, Trouble> found) {
  asked_.erase(sequence);
  if (sequence < next_) return;
  if (found && *found) {
    keep(sequence, std::move((*found)->bytes));
    return events_.ready();
  }
  resting_ = true;
  if (!found) return events_.trouble(found.error());
  if (sequence == next_) events_.missing();
}

}  // namespace spillway::cluster::replicated
