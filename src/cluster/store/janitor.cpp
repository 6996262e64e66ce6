#include "cluster/store/janitor.hpp"

#include <algorithm>
#include <utility>

#include "policy/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr Portion kAgesAtOnce{1024, std::size_t{4} << 20};
constexpr unsigned kMostSteps = 256;
// A body is stored before its event.
constexpr std::chrono::minutes kSpareChunksFor{1};

}  // namespace

template <class T, class Then>
Answer<T> Janitor::or_stop(Then then) {
  return [this, then = std::move(then)](Expected<T> result) mutable {
    if (result && ++steps_ < kMostSteps) return then(*result);
    busy_ = false;
    if (!result) spdlog::debug("stream {}: {}", quote(site_.name()), result.error().message);
  };
}

void Janitor::sweep(Time now) {
  if (std::exchange(busy_, true)) return;
  steps_ = 0;
  site_.ask_held(or_stop<Span>([this, now](Span) { trim_by_age(now); }));
}

// Like a single node, it stops at the first event that is young enough.
void Janitor::trim_by_age(Time now) {
  const auto age = site_.retention().max_age;
  const Span held = site_.known();
  const auto is_old = [=](Time time) {
    return age && std::chrono::ceil<std::chrono::milliseconds>(now - time) > *age;
  };
  const bool is_known = oldest_event_.first == held.first;
  // Half of the steps are left for the bodies.
  if (!age || held.first > held.last || (is_known && !is_old(oldest_event_.second)) ||
      steps_ > kMostSteps / 2) {
    return look_at_bodies();
  }
  const auto judge = [this, now, is_old](const Page& page) {
    if (page.events.empty()) return look_at_bodies();
    const auto young = std::ranges::find_if_not(page.events, is_old, &Event::time);
    const Event& last_seen = young != page.events.end() ? *young : page.events.back();
    oldest_event_ = {last_seen.sequence, last_seen.time};
    if (young == page.events.begin()) return look_at_bodies();
    trim(std::prev(young)->sequence + 1, [this, now] { trim_by_age(now); });
  };
  // Where NATS's own limit does the work, the oldest event is seldom too old.
  const bool expects_many = is_known || steps_ > 1;
  reader_.read({held, expects_many ? kAgesAtOnce : Portion{1}}, or_stop<Page>(judge),
               Reader::Depth::times_only);
}

void Janitor::look_at_bodies() {
  site_.caller.call("STREAM.INFO." + site_.bodies(), {}, or_stop<Value>([this](const Value& info) {
                      const Value& state = nats::object_at(info, "state");
                      note_last_chunk(nats::number_at(state, "last_seq"));
                      const std::uint64_t first = nats::number_at(state, "first_seq");
                      const std::uint64_t bytes = nats::number_at(state, "bytes");
                      if (nats::number_at(state, "messages") == 0) return stop();
                      if (first == oldest_body_.chunk) return judge_oldest(bytes);
                      find_owner(first, bytes);
                    }));
}

void Janitor::note_last_chunk(std::uint64_t chunk) {
  const Instant now = site_.caller.timers.now();
  if (sightings_.empty() || sightings_.back().second != chunk) sightings_.emplace_back(now, chunk);
  for (; !sightings_.empty() && now - sightings_.front().first > kSpareChunksFor;
       sightings_.pop_front()) {
    last_old_chunk_ = sightings_.front().second;
  }
}

void Janitor::find_owner(std::uint64_t chunk, std::uint64_t bytes) {
  // Decided before the event is looked for, which may be stored meanwhile.
  const bool is_old = chunk <= last_old_chunk_;
  const auto judge = [this, chunk, bytes, is_old](const Found& owner) {
    if (!owner) return is_old ? remove({chunk}) : stop();
    auto envelope = unpack<Envelope>(owner->data);
    if (!envelope) return stop();
    oldest_body_ = {chunk, owner->sequence + site_.state().offset, std::move(envelope->chunks)};
    judge_oldest(bytes);
  };
  site_.caller.get(site_.bodies(), {{"seq", chunk}},
                   or_stop<Found>([this, judge](const Found& found) {
                     if (!found) return stop();
                     site_.caller.get(site_.events(),
                                      {{"last_by_subj", site_.event_subject_for(found->subject)}},
                                      or_stop<Found>(judge));
                   }));
}

void Janitor::judge_oldest(std::uint64_t bytes) {
  const Span held = site_.known();
  if (oldest_body_.event < held.first) {
    Owned gone = std::exchange(oldest_body_, {});
    // The oldest goes last, so that a round that ends early leaves a way to the rest.
    std::erase(gone.chunks, gone.chunk);
    gone.chunks.insert(gone.chunks.begin(), gone.chunk);
    return remove(std::move(gone.chunks));
  }
  const std::uint64_t size = site_.average_size();
  const std::uint64_t total = bytes + (held.last + 1 - held.first) * size;
  const std::uint64_t limit = site_.retention().max_bytes.value_or(total);
  if (total <= limit) return stop();
  const Sequence first =
      std::min({held.first + (total - limit + size - 1) / size, oldest_body_.event + 1, held.last});
  if (first <= held.first) return stop();
  trim(first, [this] { look_at_bodies(); });
}

void Janitor::trim(Sequence first, std::function<void()> then) {
  ledger_.propose(entry::Trim{site_.name(), first},
                  or_stop<Verdict>([then = std::move(then)](const Verdict&) { then(); }));
}

// One that is gone already gives an error, which changes nothing.
void Janitor::remove(std::vector<std::uint64_t> chunks) {
  if (chunks.empty()) return look_at_bodies();
  const Value request{{"seq", chunks.back()}, {"no_erase", true}};
  chunks.pop_back();
  site_.caller.once.call("STREAM.MSG.DELETE." + site_.bodies(), request, kAttemptTimeout,
                         [this, chunks = std::move(chunks)](const nats::ApiResult& result) {
                           if (!result && result.error().code == 0) return stop();
                           remove(chunks);
                         });
}

}  // namespace spillway::cluster::jetstore
