#include "streams/stream_tail.hpp"

#include <algorithm>
#include <utility>

#include "streams/context.hpp"

namespace spillway::streams {
namespace {

// For the events that wait to be matched, and likewise for those that wait to be served.
constexpr std::size_t kMaxWaitingBytes = Context::kMaxUnsyncedBytes;
constexpr std::chrono::milliseconds kServeEvery{1};
// This many deliveries end a loop turn. One group gets no more, besides one for each watcher.
constexpr std::size_t kServeBudget = 4 * kSliceItems;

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
  if (!group.watchers.empty()) return;
  if (!group.matched.empty()) tail_.waiting_.erase(group.place);
  tail_.groups_.erase(filter_->match, filter_->topic);
}

StreamTail::StreamTail(Context& context, std::string stream)
    : context_(context),
      stream_(std::move(stream)),
      retry_(context.realm.timers(), [this] { advance(); }),
      serve_timer_(context.realm.timers(), [this] { serve(); }) {}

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
  serve(/*all=*/true);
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
  if (event.sequence <= position_ || appended_bytes_ >= kMaxWaitingBytes) return;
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

void StreamTail::dispatch(std::span<Event> events) {
  if (events.empty()) return;
  position_ = events.back().sequence;
  last_ = std::max(position_, last());
  for (Event& next : events) {
    const Event& event = matched_.emplace_back(std::move(next));
    bool is_wanted = false;
    groups_.for_each_match(event.topic, [&](Group& group) {
      if (group.matched.empty()) group.place = waiting_.insert(waiting_.end(), &group);
      group.matched.push_back(&event);
      is_wanted = true;
    });
    if (is_wanted) {
      matched_bytes_ += memory_of(event);
    } else {
      matched_.pop_back();
    }
  }
  serve();
}

void StreamTail::serve(bool all) {
  const Instant now = context_.realm.timers().now();
  next_serve_ = std::max<Instant>(next_serve_, now - kServeBurst * kServeInterval);
  std::size_t deliveries = 0;
  for (free_served(); !waiting_.empty(); free_served()) {
    if (next_serve_ < now && deliveries < kServeBudget) {
      next_serve_ += kServeInterval;
    } else if (!all && matched_bytes_ < kMaxWaitingBytes) {
      if (!serve_timer_.running()) serve_timer_.start(kServeEvery);
      return;
    }
    Group& group = *waiting_.front();
    waiting_.pop_front();
    const std::vector<const Event*> events = std::exchange(group.matched, {});
    std::size_t budget = kServeBudget;
    for (Watcher* watcher : group.watchers) watcher->on_events(events, budget);
    deliveries += group.watchers.size() + kServeBudget - budget;
  }
}

void StreamTail::free_served() {
  const Event* needed = waiting_.empty() ? nullptr : waiting_.front()->matched.front();
  for (; !matched_.empty() && &matched_.front() != needed; matched_.pop_front()) {
    matched_bytes_ -= memory_of(matched_.front());
  }
}

void StreamTail::skip_to(Sequence sequence) {
  if (sequence <= position_) return;
  serve(/*all=*/true);
  const SequenceRange range{std::exchange(position_, sequence) + 1, sequence};
  last_ = std::max(sequence, last());
  for (Watcher* watcher : filtered_) watcher->on_range(range);
}

}  // namespace spillway::streams
