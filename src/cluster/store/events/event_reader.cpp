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
constexpr std::size_t kMaxLost = 16'384;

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
      by_length_.clear();
      for (const auto& [id, job] : std::exchange(jobs_, {})) job.callback(result.error());
    }
    working_ = false;
    work();
  };
}

void EventReader::load(std::vector<Sequence> wanted, std::size_t bytes, Callback<Page> callback,
                       Depth depth) {
  if (wanted.empty()) return callback(Page{{}, storage_.checked_range()});
  const std::uint64_t id = ++jobs_made_;
  by_length_.emplace(wanted.size(), id);
  jobs_.emplace(id,
                Job{id, std::move(wanted), bytes, std::move(callback), depth, storage_.rewinds()});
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
  while (!waiting_ && !jobs_.empty()) {
    Job& job = next_job();
    while (!waiting_ && advance(job)) continue;
  }
  working_ = false;
}

EventReader::Job& EventReader::next_job() {
  is_turn_of_shortest_ = !is_turn_of_shortest_;
  return is_turn_of_shortest_ ? jobs_.at(by_length_.begin()->second) : jobs_.begin()->second;
}

bool EventReader::advance(Job& job) {
  if (job.rewinds != storage_.rewinds()) return finish(job, storage_.rewound());
  forget_if_rewound();
  if (job.next == job.wanted.size() || job.room == 0) return conclude(job);
  const Sequence sequence = job.wanted[job.next];
  if (job.assembly) {
    ask_chunks(job);
  } else if (const auto recent = recent_.find(sequence); recent != recent_.end()) {
    add(job, recent->second);
  } else if (const auto arrived = job.arrived.extract(sequence); !arrived) {
    ask_messages(job);
  } else if (const Found& message = arrived.mapped()) {
    return unwrap(job, *message);
  } else {
    on_missing(job);
  }
  return true;
}

bool EventReader::conclude(Job& job) {
  const SequenceRange retained = storage_.checked_range();
  const Sequence last_missing = job.missing.empty() ? 0 : std::ranges::max(job.missing);
  if (last_missing >= retained.first) {
    ask_why_missing(job, last_missing);
    return true;
  }
  // Drop the events before a missing one, so that the page has no gap.
  std::erase_if(job.events, [&](const Event& event) { return event.sequence < last_missing; });
  // Retention may have advanced since these events were read.
  SequenceRange reported = retained;
  for (const Event& event : job.events) reported.first = std::min(reported.first, event.sequence);
  return finish(job, Page{std::move(job.events), reported});
}

bool EventReader::unwrap(Job& job, const nats::StoredMessage& message) {
  const Sequence sequence = job.wanted[job.next];
  auto decoded = Envelope::decode(message.data);
  if (!decoded) {
    return finish(job, Failure{fmt::format("event {} of stream {} {}", sequence,
                                           quote(storage_.name()), decoded.error().message)});
  }
  std::optional<Envelope>& envelope = *decoded;
  if (!envelope) {
    accept(job, {.is_corrupt = true});
  } else if (job.depth == Depth::times_only) {
    add(job, {sequence, {}, envelope->time});
  } else if (envelope->chunks.empty()) {
    accept(job, envelope->open());
  } else {
    job.assembly = Assembly{std::move(*envelope), message.subject};
  }
  return true;
}

void EventReader::ask_messages(Job& job) {
  const std::size_t count =
      std::min({job.wanted.size() - job.next, kMaxRequestsAtOnce,
                static_cast<std::size_t>(job.room / storage_.average_size()) + 1});
  std::vector<Value> queries;
  queries.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    queries.push_back(Value{{"seq", job.wanted[job.next + i] - storage_.state().offset}});
  }
  storage_.requester.get_all(storage_.events(), queries,
                             awaited<std::vector<Found>>([&job](std::vector<Found>& found) {
                               for (std::size_t i = 0; i < found.size(); ++i)
                                 job.arrived[job.wanted[job.next + i]] = std::move(found[i]);
                             }));
}

void EventReader::ask_chunks(Job& job) {
  Assembly& assembly = job.assembly.value();
  const std::vector<std::uint64_t>& chunks = assembly.envelope.chunks;
  if (assembly.next_chunk == chunks.size()) {
    const bool is_intact = assembly.envelope.restore_body(std::move(assembly.joined));
    accept(job, is_intact ? assembly.envelope.open() : Event{.is_corrupt = true});
    return job.assembly.reset();
  }
  std::vector<Value> queries;
  while (assembly.next_chunk < chunks.size() && queries.size() < kMaxChunksAtOnce) {
    queries.push_back(Value{{"seq", chunks[assembly.next_chunk++]}});
  }
  const auto join = [this, &job, &assembly](const std::vector<Found>& found) {
    for (const Found& chunk : found) {
      // After NATS has lost a chunk, it may reuse the sequence for another body.
      if (!chunk || storage_.event_subject_for(chunk->subject) != assembly.subject) {
        job.assembly.reset();
        return on_missing(job);
      }
      assembly.joined += chunk->data;
    }
  };
  storage_.requester.get_all(storage_.bodies(), queries, awaited<std::vector<Found>>(join));
}

// NATS has no message to give for one that fails its own checksum, so an event that stays missing
// is corrupt.
void EventReader::ask_why_missing(Job& job, Sequence last_missing) {
  auto examine = [this, &job, last_missing](SequenceRange retained) {
    if (last_missing < retained.first || job.rewinds != storage_.rewinds()) return;
    if (++job.attempts >= kMaxLoadAttempts) {
      if (lost_.size() > kMaxLost) lost_.clear();
      lost_.insert(job.missing.begin(), job.missing.end());
    }
    for (const Event& event : std::exchange(job.events, {})) job.room += event.size();
    job.next = 0;
    job.missing.clear();
    job.arrived.clear();
    waiting_ = true;
    pause_.start(kTryAgainAfter);
  };
  storage_.query_retained(awaited<SequenceRange>(std::move(examine)));
}

// A corrupt event is not remembered, since another replica may have it intact.
void EventReader::accept(Job& job, Event event) {
  event.sequence = job.wanted[job.next];
  if (!event.is_corrupt) remember(event);
  add(job, std::move(event));
}

void EventReader::add(Job& job, Event event) {
  job.room -= std::min(job.room, event.size());
  job.events.push_back(std::move(event));
  ++job.next;
}

void EventReader::on_missing(Job& job) {
  const Sequence sequence = job.wanted[job.next];
  if (lost_.contains(sequence) && sequence >= storage_.checked_range().first)
    return accept(job, {.is_corrupt = true});
  job.missing.push_back(sequence);
  ++job.next;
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
  lost_.clear();
}

bool EventReader::finish(Job& job, Expected<Page> result) {
  const Callback<Page> callback = std::move(job.callback);
  const std::uint64_t id = job.id;
  by_length_.erase({job.wanted.size(), id});
  jobs_.erase(id);
  callback(std::move(result));
  return false;
}

}  // namespace spillway::cluster::jetstore
