#include "cluster/store/events/event_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

// With the largest messages, this is half of what NATS buffers for one client.
constexpr std::size_t kMaxRequestsAtOnce = 128;
// Each reply must arrive, and be parsed, within one attempt's timeout.
constexpr std::size_t kMaxChunksAtOnce = 2;
constexpr std::size_t kMaxRecentBytes = std::size_t{2} << 20;
constexpr std::size_t kRecentOverhead = 256;
// A new stream leader may not yet serve all the messages that it has.
constexpr unsigned kMaxLoadAttempts = 20;

Failure unreadable(const JetStreamStream& storage, Sequence sequence, std::string_view why) {
  return {fmt::format("event {} of stream {} {}", sequence, quote(storage.name()), why)};
}

}  // namespace

EventReader::EventReader(JetStreamStream& storage)
    : storage_(storage), pause_(storage.requester.timers, [this] {
        waiting_ = false;
        work();
      }) {}

template <class T, class Then>
Callback<T> EventReader::awaited(Then then) {
  waiting_ = true;
  return [this, then = std::move(then)](Expected<T> result) mutable {
    waiting_ = false;
    working_ = true;
    if (result) {
      then(*result);
    } else {
      // Fail every job, since each would otherwise wait for the same timeout.
      for (const Job& job : std::exchange(jobs_, {})) job.callback(result.error());
    }
    working_ = false;
    work();
  };
}

void EventReader::load(std::vector<Sequence> wanted, std::size_t bytes, Callback<Page> callback,
                       Depth depth) {
  if (wanted.empty()) return callback(Page{{}, storage_.checked_range()});
  jobs_.push_back({std::move(wanted), bytes, std::move(callback), depth, storage_.rewinds()});
  work();
}

void EventReader::read(const Query& query, const Callback<Page>& callback, Depth depth) {
  const SequenceRange retained = storage_.checked_range();
  const SequenceRange range{std::max(query.range.first, retained.first),
                            std::min(query.range.last, retained.last)};
  std::vector<Sequence> wanted;
  for (Sequence i = 0; range.first + i <= range.last && i < query.limit.count; ++i) {
    wanted.push_back(query.reverse ? range.last - i : range.first + i);
  }
  const bool expects_any = !wanted.empty() && query.limit.bytes > 0;
  const auto then = [=, this](Page page) {
    // An empty page must mean the end of the stream, so retry if retention overtook the read.
    if (page.events.empty() && expects_any) return read(query, callback, depth);
    callback(std::move(page));
  };
  load(std::move(wanted), query.limit.bytes, or_fail<Page>(callback, then), depth);
}

void EventReader::work() {
  if (std::exchange(working_, true)) return;
  while (!waiting_ && !jobs_.empty()) advance(jobs_.front());
  working_ = false;
}

void EventReader::advance(Job& job) {
  if (job.rewinds != storage_.rewinds()) return finish(storage_.rewound());
  forget_if_rewound();
  const SequenceRange retained = storage_.checked_range();
  if (job.next == job.wanted.size() || job.room == 0) {
    if (job.last_missing >= retained.first) return ask_why_missing(job);
    // Drop the events before a missing one, so that the page has no gap.
    std::erase_if(job.events,
                  [&](const Event& event) { return event.sequence < job.last_missing; });
    // Retention may have advanced since these events were read.
    SequenceRange reported = retained;
    for (const Event& event : job.events) reported.first = std::min(reported.first, event.sequence);
    return finish(Page{std::move(job.events), reported});
  }
  const Sequence sequence = job.wanted[job.next];
  if (const auto recent = recent_.find(sequence); recent != recent_.end()) {
    return add(job, recent->second);
  }
  const auto arrived = job.arrived.extract(sequence);
  if (!arrived) return ask_messages(job);
  if (!arrived.mapped()) return skip(job);
  auto envelope = unpack<Envelope>(arrived.mapped()->data);
  if (!envelope) return finish(unreadable(storage_, sequence, envelope.error().message));
  if (job.depth == Depth::times_only) return add(job, {sequence, {}, envelope->time});
  if (envelope->chunks.empty()) return accept(job, *envelope);
  ask_chunks(job, std::move(*envelope), arrived.mapped()->subject);
}

void EventReader::ask_messages(Job& job) {
  const std::size_t count =
      std::min({job.wanted.size() - job.next, kMaxRequestsAtOnce,
                static_cast<std::size_t>(job.room / storage_.average_size()) + 1});
  std::vector<Value> queries;
  for (std::size_t i = 0; i < count; ++i) {
    queries.push_back(Value{{"seq", job.wanted[job.next + i] - storage_.state().offset}});
  }
  storage_.requester.get_all(storage_.events(), queries,
                             awaited<std::vector<Found>>([&job](std::vector<Found>& found) {
                               for (std::size_t i = 0; i < found.size(); ++i)
                                 job.arrived[job.wanted[job.next + i]] = std::move(found[i]);
                             }));
}

void EventReader::ask_chunks(Job& job, Envelope envelope, const std::string& subject) {
  std::vector<Value> queries;
  while (!envelope.chunks.empty() && queries.size() < kMaxChunksAtOnce) {
    queries.push_back(Value{{"seq", envelope.chunks.front()}});
    envelope.chunks.erase(envelope.chunks.begin());
  }
  auto join = [this, &job, subject,
               envelope = std::move(envelope)](const std::vector<Found>& found) mutable {
    for (const Found& chunk : found) {
      // After NATS has lost a chunk, it may reuse the sequence for another body.
      if (!chunk || storage_.event_subject_for(chunk->subject) != subject) return skip(job);
      envelope.body += chunk->data;
    }
    if (envelope.chunks.empty()) return accept(job, envelope);
    ask_chunks(job, std::move(envelope), subject);
  };
  storage_.requester.get_all(storage_.bodies(), queries,
                             awaited<std::vector<Found>>(std::move(join)));
}

void EventReader::ask_why_missing(Job& job) {
  if (++job.attempts > kMaxLoadAttempts) {
    return finish(unreadable(storage_, job.last_missing, "is missing from NATS"));
  }
  auto examine = [this, &job](SequenceRange retained) {
    if (job.last_missing < retained.first) return;
    for (const Event& event : std::exchange(job.events, {})) job.room += event.size();
    job.next = job.last_missing = 0;
    job.arrived.clear();
    waiting_ = true;
    pause_.start(kTryAgainAfter);
  };
  storage_.query_retained(awaited<SequenceRange>(std::move(examine)));
}

void EventReader::accept(Job& job, const Envelope& envelope) {
  auto event = envelope.open();
  if (!event) return finish(unreadable(storage_, job.wanted[job.next], event.error().message));
  event->sequence = job.wanted[job.next];
  remember(*event);
  add(job, std::move(*event));
}

void EventReader::add(Job& job, Event event) {
  job.room -= std::min(job.room, event.size());
  job.events.push_back(std::move(event));
  ++job.next;
}

void EventReader::skip(Job& job) {
  job.last_missing = std::max(job.last_missing, job.wanted[job.next++]);
}

void EventReader::remember(const Event& event) {
  if (event.size() > kMaxRecentBytes / 2 || !recent_.emplace(event.sequence, event).second) return;
  recent_order_.push_back(event.sequence);
  recent_bytes_ += kRecentOverhead + event.size();
  for (; recent_bytes_ > kMaxRecentBytes; recent_order_.pop_front()) {
    recent_bytes_ -= kRecentOverhead + recent_.extract(recent_order_.front()).mapped().size();
  }
}

void EventReader::forget_if_rewound() {
  if (std::exchange(rewinds_, storage_.rewinds()) == storage_.rewinds()) return;
  recent_.clear();
  recent_order_.clear();
  recent_bytes_ = 0;
}

void EventReader::finish(Expected<Page> result) {
  const Callback<Page> callback = std::move(jobs_.front().callback);
  jobs_.pop_front();
  callback(std::move(result));
}

}  // namespace spillway::cluster::jetstore
