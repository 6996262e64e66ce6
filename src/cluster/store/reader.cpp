#include "cluster/store/reader.hpp"

#include <algorithm>
#include <utility>

#include "policy/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

// With the largest messages, half of what NATS lets wait for one client.
constexpr std::size_t kMostAskedAtOnce = 128;
// Each answer must come, and be parsed, within one attempt's time.
constexpr std::size_t kMostChunksAtOnce = 2;
constexpr std::size_t kMostRecentBytes = std::size_t{2} << 20;
constexpr std::size_t kRecentOverhead = 256;
// A new leader may not yet show all that it has.
constexpr unsigned kMostLoadAttempts = 20;

Failure unreadable(const Site& site, Sequence sequence, std::string_view why) {
  return {fmt::format("event {} of stream {} {}", sequence, quote(site.name()), why)};
}

}  // namespace

Reader::Reader(Site& site)
    : site_(site), pause_(site.caller.timers, [this] {
        waiting_ = false;
        work();
      }) {}

template <class T, class Then>
Answer<T> Reader::awaited(Then then) {
  waiting_ = true;
  return [this, then = std::move(then)](Expected<T> result) mutable {
    waiting_ = false;
    working_ = true;
    if (result) {
      then(*result);
    } else {
      // The others would wait as long again.
      for (const Job& job : std::exchange(jobs_, {})) job.answer(result.error());
    }
    working_ = false;
    work();
  };
}

void Reader::load(std::vector<Sequence> wanted, std::size_t bytes, Answer<Page> answer,
                  Depth depth) {
  if (wanted.empty()) return answer(Page{{}, site_.known()});
  jobs_.push_back({std::move(wanted), bytes, std::move(answer), depth});
  work();
}

void Reader::read(const Query& query, const Answer<Page>& answer, Depth depth) {
  const Span held = site_.known();
  const Span span{std::max(query.span.first, held.first), std::min(query.span.last, held.last)};
  std::vector<Sequence> wanted;
  for (Sequence i = 0; span.first + i <= span.last && i < query.most.count; ++i) {
    wanted.push_back(query.reverse ? span.last - i : span.first + i);
  }
  const bool expects_any = !wanted.empty() && query.most.bytes > 0;
  const auto then = [=, this](Page page) {
    // An empty page means the end, and not that retention was quicker.
    if (page.events.empty() && expects_any) return read(query, answer, depth);
    answer(std::move(page));
  };
  load(std::move(wanted), query.most.bytes, or_fail<Page>(answer, then), depth);
}

void Reader::work() {
  if (std::exchange(working_, true)) return;
  while (!waiting_ && !jobs_.empty()) advance(jobs_.front());
  working_ = false;
}

void Reader::advance(Job& job) {
  const Span held = site_.known();
  if (job.next == job.wanted.size() || job.room == 0) {
    if (job.last_missing >= held.first) return ask_why_missing(job);
    // What is given has no hole.
    std::erase_if(job.events,
                  [&](const Event& event) { return event.sequence < job.last_missing; });
    // Retention may have moved on since these were read.
    Span told = held;
    for (const Event& event : job.events) told.first = std::min(told.first, event.sequence);
    return finish(Page{std::move(job.events), told});
  }
  const Sequence sequence = job.wanted[job.next];
  if (const auto recent = recent_.find(sequence); recent != recent_.end()) {
    return add(job, recent->second);
  }
  const auto arrived = job.arrived.extract(sequence);
  if (!arrived) return ask_messages(job);
  if (!arrived.mapped()) return skip(job);
  auto envelope = unpack<Envelope>(arrived.mapped()->data);
  if (!envelope) return finish(unreadable(site_, sequence, envelope.error().message));
  if (job.depth == Depth::times_only) return add(job, {sequence, {}, envelope->time});
  if (envelope->chunks.empty()) return accept(job, *envelope);
  ask_chunks(job, std::move(*envelope));
}

void Reader::ask_messages(Job& job) {
  const std::size_t count =
      std::min({job.wanted.size() - job.next, kMostAskedAtOnce,
                static_cast<std::size_t>(job.room / site_.average_size()) + 1});
  std::vector<Value> queries;
  for (std::size_t i = 0; i < count; ++i) {
    queries.push_back(Value{{"seq", job.wanted[job.next + i] - site_.state().offset}});
  }
  site_.caller.get_all(site_.events(), queries,
                       awaited<std::vector<Found>>([&job](std::vector<Found>& found) {
                         for (std::size_t i = 0; i < found.size(); ++i)
                           job.arrived[job.wanted[job.next + i]] = std::move(found[i]);
                       }));
}

void Reader::ask_chunks(Job& job, Envelope envelope) {
  std::vector<Value> queries;
  while (!envelope.chunks.empty() && queries.size() < kMostChunksAtOnce) {
    queries.push_back(Value{{"seq", envelope.chunks.front()}});
    envelope.chunks.erase(envelope.chunks.begin());
  }
  auto join = [this, &job,
               envelope = std::move(envelope)](const std::vector<Found>& found) mutable {
    for (const Found& chunk : found) {
      if (!chunk) return skip(job);
      envelope.body += chunk->data;
    }
    if (envelope.chunks.empty()) return accept(job, envelope);
    ask_chunks(job, std::move(envelope));
  };
  site_.caller.get_all(site_.bodies(), queries, awaited<std::vector<Found>>(std::move(join)));
}

void Reader::ask_why_missing(Job& job) {
  if (++job.attempts > kMostLoadAttempts) {
    return finish(unreadable(site_, job.last_missing, "is missing from NATS"));
  }
  auto judge = [this, &job](Span held) {
    if (job.last_missing < held.first) return;
    for (const Event& event : std::exchange(job.events, {})) job.room += event.size();
    job.next = job.last_missing = 0;
    job.arrived.clear();
    waiting_ = true;
    pause_.start(kTryAgainAfter);
  };
  site_.ask_held(awaited<Span>(std::move(judge)));
}

void Reader::accept(Job& job, const Envelope& envelope) {
  auto event = envelope.open();
  if (!event) return finish(unreadable(site_, job.wanted[job.next], event.error().message));
  event->sequence = job.wanted[job.next];
  remember(*event);
  add(job, std::move(*event));
}

void Reader::add(Job& job, Event event) {
  job.room -= std::min(job.room, event.size());
  job.events.push_back(std::move(event));
  ++job.next;
}

void Reader::skip(Job& job) {
  job.last_missing = std::max(job.last_missing, job.wanted[job.next++]);
}

void Reader::remember(const Event& event) {
  if (event.size() > kMostRecentBytes / 2 || !recent_.emplace(event.sequence, event).second) return;
  recent_order_.push_back(event.sequence);
  recent_bytes_ += kRecentOverhead + event.size();
  for (; recent_bytes_ > kMostRecentBytes; recent_order_.pop_front()) {
    recent_bytes_ -= kRecentOverhead + recent_.extract(recent_order_.front()).mapped().size();
  }
}

void Reader::finish(Expected<Page> result) {
  const Answer<Page> answer = std::move(jobs_.front().answer);
  jobs_.pop_front();
  answer(std::move(result));
}

}  // namespace spillway::cluster::jetstore
