#include "streams/stream_tail.hpp"

#include <algorithm>
#include <utility>

#include "streams/context.hpp"

namespace spillway::streams {
namespace {

constexpr std::size_t kMaxAppendedBytes = Context::kMaxUnsyncedBytes;
// The deliveries of one dispatch, besides the first to each watcher.
constexpr std::size_t kDispatchBudget = 4 * kSliceItems;

std::size_t memory_of(const Event& event) { return sizeof event + event.size(); }

}  // namespace

StreamTail::Watch::Watch(StreamTail& tail, Filter filter, Watcher& watcher)
    : tail_(tail), filter_(std::move(filter)) {
  std::list<Watcher*>* watchers = &tail.unfiltered_;
  if (filter_) {
    Group* group = tail.groups_.find(filter_->match, filter_->topic);
    if (group == nullptr) group = &tail.groups_.insert(filter_->match, filter_->topic, {});
    watchers = &group->watchers;
    tail.filtered_.insert(&watcher);
  }
  entry_ = watchers->insert(watchers->end(), &watcher);
}

StreamTail::Watch::~Watch() {
  if (!filter_) {
    tail_.unfiltered_.erase(entry_);
    return;
  }
  tail_.filtered_.erase(*entry_);
  Group& group = *tail_.groups_.find(filter_->match, filter_->topic);
  group.watchers.erase(entry_);
  if (group.watchers.empty()) tail_.groups_.erase(filter_->match, filter_->topic);
}

StreamTail::StreamTail(Context& context, std::string stream)
    : context_(context),
      stream_(std::move(stream)),
      retry_(context.realm.timers(), [this] { advance(); }) {}

void StreamTail::start_at(Sequence last) {
  if (!last_) on_growth(last);
}

void StreamTail::on_growth(Sequence last) {
  if (!last_) skip_to(last);
  last_ = std::max(last, this->last());
  for (Watcher* watcher : unfiltered_) watcher->on_range({1, last});
  advance();
}

void StreamTail::on_rewind(Sequence kept) {
  ++rewinds_;
  if (last_) last_ = std::min(*last_, kept);
  position_ = std::min(position_, kept);
  appended_.clear();
  appended_bytes_ = 0;
}

store::Callback<store::AppendResult> StreamTail::observe(
    const Event& event, store::Callback<store::AppendResult> callback) {
  if (filtered_.empty()) return callback;
  return [this, copy = Event(event), rewinds = rewinds_,
          callback = std::move(callback)](Expected<store::AppendResult> result) mutable {
    if (result && result->outcome == store::AppendResult::Outcome::stored && rewinds == rewinds_) {
      copy.sequence = result->sequence;
      remember(std::move(copy));
    }
    callback(std::move(result));
  };
}

void StreamTail::remember(Event event) {
  if (event.sequence <= position_ || appended_bytes_ >= kMaxAppendedBytes) return;
  appended_bytes_ += memory_of(event);
  appended_.push_back(std::move(event));
}

void StreamTail::advance() {
  if (filtered_.empty()) position_ = std::max(position_, last());
  std::vector<Event> events;
  for (; !appended_.empty(); appended_.pop_front()) {
    const Sequence next = position_ + events.size() + 1;
    if (appended_.front().sequence > next) break;
    appended_bytes_ -= memory_of(appended_.front());
    if (appended_.front().sequence == next) events.push_back(std::move(appended_.front()));
  }
  dispatch(events);

  if (position_ >= last() || is_reading_ || retry_.running() || context_.stopping) return;
  is_reading_ = true;
  context_.store.read(
      stream_, {{position_ + 1, last()}, {kSliceItems}},
      [this, rewinds = rewinds_, first = position_ + 1](Expected<store::Page> page) {
        is_reading_ = false;
        if (rewinds == rewinds_) take(std::move(page), first);
        advance();
      });
}

void StreamTail::take(Expected<store::Page> page, Sequence first) {
  if (!page || (page->events.empty() && page->retained.first <= first)) {
    context_.report(page ? lacks_events() : page.error(), {{"stream", stream_}});
    return retry_.start(kRetryAfter);
  }
  const Sequence stored = page->events.empty() ? page->retained.first : page->events[0].sequence;
  skip_to(std::min(stored, appended_.empty() ? kMaxId : appended_.front().sequence) - 1);
  std::erase_if(page->events, [this](const Event& event) { return event.sequence <= position_; });
  if (page->events.empty() || page->events.front().sequence != position_ + 1) return;
  // A corrupt event has no topic, but the store may know whose it was.
  if (std::ranges::any_of(page->events, &Event::is_corrupt)) {
    return skip_to(page->events.back().sequence);
  }
  dispatch(page->events);
}

// Each watcher gets all of its events together, so that they share a write to its socket.
void StreamTail::dispatch(std::span<const Event> events) {
  if (events.empty()) return;
  position_ = events.back().sequence;
  last_ = std::max(position_, last());
  std::vector<Group*> found;
  for (const Event& event : events) {
    groups_.for_each_match(event.topic, [&](Group& group) {
      if (group.matched.empty()) found.push_back(&group);
      group.matched.push_back(&event);
    });
  }
  std::size_t budget = kDispatchBudget;
  for (Group* group : found) {
    const std::vector<const Event*> matched = std::exchange(group->matched, {});
    for (Watcher* watcher : group->watchers) watcher->on_events(matched, budget);
  }
}

void StreamTail::skip_to(Sequence sequence) {
  if (sequence <= position_) return;
  const SequenceRange range{std::exchange(position_, sequence) + 1, sequence};
  last_ = std::max(sequence, last());
  for (Watcher* watcher : filtered_) watcher->on_range(range);
}

}  // namespace spillway::streams
