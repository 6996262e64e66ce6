#include "store/sqlite/events/topic_search.hpp"

#include <algorithm>

namespace spillway::store::sqlite {
namespace {

// Most lookups end within this many chunks, so the scan does not begin before.
constexpr std::uint64_t kLookupHeadStart = 3;
// One request's share of work: about 30 MB of events and 15 MB of the index.
constexpr std::uint64_t kStepsPerQuery = 16'384;

// Points `lookup` at the run that has `sequence`, or empties it. True if that changed it.
bool aim(std::optional<RunLookup>& lookup, const StreamHead& head, Sequence sequence,
         const TopicFilter& filter, SequenceRange range) {
  const auto run = IndexRun::best_for(head, sequence);
  if (run && lookup && lookup->run_id() == run->id) return false;
  lookup.reset();
  if (run) lookup.emplace(filter, *run, range);
  return true;
}

bool is_usable(const std::optional<RunLookup>& lookup) {
  return lookup && lookup->state() != RunLookup::State::damaged;
}

}  // namespace

bool TopicSearch::advance(Database& database, const StreamHead& head, std::uint64_t steps) {
  query_.range = intersection(query_.range, head.retained);
  EventCursor cursor(database, head);
  for (std::uint64_t chunks = 0; !is_empty(query_.range) && !is_full();) {
    if (chunks + cursor.steps() >= steps) return false;
    if (aim(lookup_, head, next(), *query_.filter, query_.range)) candidates_.clear();
    if (is_usable(lookup_)) {
      ++chunks;
      look_up(database);
      if (!lookup_ || lookup_->steps() < kLookupHeadStart) continue;
    }
    scan_row(cursor);
  }
  return true;
}

// Leaves only what comes after `sequence` to be searched.
void TopicSearch::pass(Sequence sequence) {
  SequenceRange& range = query_.range;
  range = intersection(range, query_.reverse ? SequenceRange{1, sequence - 1}
                                             : SequenceRange{sequence + 1, range.last});
}

void TopicSearch::look_up(Database& database) {
  RunLookup& lookup = *lookup_;
  lookup.range = intersection(lookup.range, query_.range);
  lookup.step(database, candidates_);
  const bool is_done = lookup.state() == RunLookup::State::done;
  const std::size_t wanted = query_.limit.count - found_.size();
  if (!is_done && candidates_.size() / 2 < wanted) return;

  Sequence& far_end = query_.reverse ? lookup.range.first : lookup.range.last;
  std::erase_if(candidates_, [&](Sequence sequence) { return !contains(lookup.range, sequence); });
  std::ranges::sort(candidates_);
  if (query_.reverse) std::ranges::reverse(candidates_);
  if (candidates_.size() >= wanted) {
    candidates_.resize(wanted);
    far_end = candidates_.back();
  }
  if (!is_done) return;
  found_.insert(found_.end(), candidates_.begin(), candidates_.end());
  pass(far_end);
  lookup_.reset();
}

void TopicSearch::scan_row(EventCursor& cursor) {
  for (const std::uint64_t before = cursor.steps();
       cursor.steps() == before && !is_empty(query_.range) && !is_full(); pass(next())) {
    const auto event = cursor.at(next());
    if (event && !query_.filter->matches(event->topic)) continue;
    found_.push_back(next());
    found_bytes_ += event ? event->size() : 0;
  }
}

Page TopicSearch::page(Database& database, const StreamHead& head) const {
  Page page{{}, head.retained};
  EventCursor cursor(database, head);
  std::size_t bytes = 0;
  for (const Sequence sequence : found_) {
    if (bytes >= query_.limit.bytes) break;
    if (sequence < head.retained.first) continue;
    Event event = cursor.event_at(sequence);
    if (!event.is_corrupt && !query_.filter->matches(event.topic)) continue;
    bytes += event.size();
    page.events.push_back(std::move(event));
  }
  if (!is_empty(query_.range) && page.events.size() < query_.limit.count &&
      bytes < query_.limit.bytes) {
    page.stopped_at = query_.reverse ? next() + 1 : next() - 1;
  }
  return page;
}

bool PageSearch::advance(Database& database, const StreamHead& head, std::uint64_t steps) {
  if (!query_.filter) {
    page_ = read_events(database, head, query_);
    return true;
  }
  if (!search_) {
    search_.emplace(query_);
    page_.retained = head.retained;
  }
  steps_ += steps;
  if (!search_->advance(database, head, steps) && steps_ < kStepsPerQuery) return false;
  // The page must not claim events that came after the search began.
  const Sequence last = std::max(page_.retained.last, head.retained.first - 1);
  page_ = search_->page(database, head);
  page_.retained.last = last;
  return true;
}

bool TopicCount::advance(Database& database, const StreamHead& head, std::uint64_t steps) {
  range_ = intersection(range_, head.retained);
  EventCursor cursor(database, head);
  std::vector<Sequence> found;
  for (std::uint64_t chunks = 0; !is_empty(range_);) {
    if (chunks + cursor.steps() >= steps) return false;
    if (aim(lookup_, head, range_.first, filter_, range_)) count_in_run_ = 0;
    if (!is_usable(lookup_)) {
      const auto event = cursor.at(range_.first++);
      if (!event || filter_.matches(event->topic)) ++count_;
      continue;
    }
    ++chunks;
    found.clear();
    lookup_->step(database, found);
    count_in_run_ += found.size();
    if (lookup_->state() != RunLookup::State::done) continue;
    count_ += count_in_run_;
    range_.first = lookup_->range.last + 1;
  }
  return true;
}

}  // namespace spillway::store::sqlite
