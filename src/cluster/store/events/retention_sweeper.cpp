#include "cluster/store/events/retention_sweeper.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr BatchLimit kAgesAtOnce{1024, std::size_t{4} << 20};
constexpr unsigned kMaxSteps = 256;
// Chunks are stored before their event, so a new chunk without an event is not garbage yet.
constexpr std::chrono::minutes kChunkGracePeriod{1};

}  // namespace

template <class T, class Then>
Callback<T> RetentionSweeper::or_stop(Then then) {
  return [this, then = std::move(then)](Expected<T> result) mutable {
    if (result && rewinds_ == storage_.rewinds() && ++steps_ < kMaxSteps) return then(*result);
    busy_ = false;
    if (!result) spdlog::debug("stream {}: {}", quote(storage_.name()), result.error().message);
  };
}

void RetentionSweeper::sweep(Time now) {
  if (std::exchange(busy_, true)) return;
  steps_ = 0;
  if (std::exchange(rewinds_, storage_.rewinds()) != storage_.rewinds()) reset_caches();
  storage_.query_retained(or_stop<SequenceRange>([this, now](SequenceRange) { trim_by_age(now); }));
}

// After NATS has lost messages, it reuses their sequences, so cached ones are invalid.
void RetentionSweeper::reset_caches() {
  oldest_event_ = {};
  oldest_body_ = {};
  chunk_history_.clear();
  last_old_chunk_ = 0;
}

// Like a single router, it stops at the first event that is young enough.
void RetentionSweeper::trim_by_age(Time now) {
  const auto age = storage_.retention().max_age;
  const SequenceRange retained = storage_.known_range();
  const auto is_old = [=](Time time) {
    return age && std::chrono::ceil<std::chrono::milliseconds>(now - time) > *age;
  };
  const bool is_known = oldest_event_.first == retained.first;
  // Half of the steps are left for the bodies.
  if (!age || retained.first > retained.last || (is_known && !is_old(oldest_event_.second)) ||
      steps_ > kMaxSteps / 2) {
    return sweep_bodies();
  }
  const auto examine = [this, now, is_old](const Page& page) {
    if (page.events.empty()) return sweep_bodies();
    // A corrupt event has no time, and expires with the next intact one.
    const auto young = std::ranges::find_if(
        page.events, [&](const Event& event) { return !event.is_corrupt && !is_old(event.time); });
    const auto old = std::find_if_not(std::make_reverse_iterator(young), page.events.rend(),
                                      std::mem_fn(&Event::is_corrupt));
    const Event& last_seen = young != page.events.end() ? *young : page.events.back();
    const bool has_old = old != page.events.rend();
    oldest_event_ = {has_old ? last_seen.sequence : page.events.front().sequence, last_seen.time};
    if (!has_old) return sweep_bodies();
    trim(old->sequence + 1, [this, now] { trim_by_age(now); });
  };
  // Usually NATS's own age limit has done the work, so the first read is of one event.
  const bool expects_many = is_known || steps_ > 1;
  reader_.read({retained, expects_many ? kAgesAtOnce : BatchLimit{1}}, or_stop<Page>(examine),
               EventReader::Depth::times_only);
}

void RetentionSweeper::sweep_bodies() {
  const auto examine = or_stop<Value>([this](const Value& state) {
    note_last_chunk(nats::number_at(state, "last_seq"));
    const std::uint64_t first = nats::number_at(state, "first_seq");
    const std::uint64_t bytes = nats::number_at(state, "bytes");
    if (nats::number_at(state, "messages") == 0) return stop();
    first == oldest_body_.chunk ? check_oldest_body(bytes) : find_owner(first, bytes);
  });
  storage_.requester.call("STREAM.INFO." + storage_.bodies(), {}, [examine](const auto& info) {
    info ? examine(Expected<Value>(nats::object_at(*info, "state")))
         : examine(failure_of(info.error()));
  });
}

void RetentionSweeper::note_last_chunk(std::uint64_t chunk) {
  if (chunk < std::exchange(last_chunk_, chunk)) reset_caches();
  const Instant now = storage_.requester.timers.now();
  if (chunk_history_.empty() || chunk_history_.back().second != chunk)
    chunk_history_.emplace_back(now, chunk);
  for (; !chunk_history_.empty() && now - chunk_history_.front().first > kChunkGracePeriod;
       chunk_history_.pop_front()) {
    last_old_chunk_ = chunk_history_.front().second;
  }
}

void RetentionSweeper::find_owner(std::uint64_t chunk, std::uint64_t bytes) {
  // Decided before the lookup, since the event may be stored during it.
  const bool is_old = chunk <= last_old_chunk_;
  const auto examine = [this, chunk, bytes, is_old](const Found& owner) {
    if (!owner) return is_old ? remove({chunk}) : stop();
    // A damaged event names no chunks, so each of them is looked up in its turn.
    const auto envelope = Envelope::decode(owner->data);
    oldest_body_ = {chunk, owner->sequence + storage_.state().offset};
    if (envelope && *envelope) oldest_body_.chunks = (*envelope)->chunks;
    check_oldest_body(bytes);
  };
  storage_.requester.get(
      storage_.bodies(), {{"seq", chunk}}, or_stop<Found>([this, examine](const Found& found) {
        if (!found) return stop();
        storage_.requester.get(storage_.events(),
                               {{"last_by_subj", storage_.event_subject_for(found->subject)}},
                               or_stop<Found>(examine));
      }));
}

void RetentionSweeper::check_oldest_body(std::uint64_t bytes) {
  const SequenceRange retained = storage_.known_range();
  if (oldest_body_.event < retained.first) {
    ChunkedBody gone = std::exchange(oldest_body_, {});
    // The oldest chunk is deleted last, so that an interrupted sweep can still find the others.
    std::erase(gone.chunks, gone.chunk);
    gone.chunks.insert(gone.chunks.begin(), gone.chunk);
    return remove(std::move(gone.chunks));
  }
  const std::uint64_t size = storage_.average_size();
  const std::uint64_t total = bytes + (retained.last + 1 - retained.first) * size;
  const std::uint64_t limit = storage_.retention().max_bytes.value_or(total);
  if (total <= limit) return stop();
  const Sequence first = std::min(
      {retained.first + (total - limit + size - 1) / size, oldest_body_.event + 1, retained.last});
  if (first <= retained.first) return stop();
  trim(first, [this] { sweep_bodies(); });
}

void RetentionSweeper::trim(Sequence first, std::function<void()> then) {
  state_machine_.propose(
      entry::Trim{storage_.name(), first},
      or_stop<ApplyResult>([then = std::move(then)](const ApplyResult&) { then(); }));
}

// A chunk that is already gone gives an error, which is ignored.
void RetentionSweeper::remove(std::vector<std::uint64_t> chunks) {
  if (chunks.empty()) return sweep_bodies();
  const Value request{{"seq", chunks.back()}, {"no_erase", true}};
  chunks.pop_back();
  storage_.requester.once.call("STREAM.MSG.DELETE." + storage_.bodies(), request, kAttemptTimeout,
                               [this, chunks = std::move(chunks)](const nats::ApiResult& result) {
                                 if (!result && result.error().code == 0) return stop();
                                 remove(chunks);
                               });
}

}  // namespace spillway::cluster::jetstore
