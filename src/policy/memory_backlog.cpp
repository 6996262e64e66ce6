#include "policy/memory_backlog.hpp"

#include <algorithm>

namespace spillway::policy {
namespace {

constexpr std::size_t kBatchEntries = 2048;
constexpr std::size_t kBatchBytes = std::size_t{256} << 10;
// The memory of one entry, with its list node and the allocator's header.
constexpr std::uint64_t kReferenceCost = 96;

}  // namespace

MemoryBacklog::~MemoryBacklog() {
  for (const Entry& entry : entries_) {
    if (entry.frame) share_.release(*entry.frame, kReferenceCost);
  }
}

std::optional<Instant> MemoryBacklog::oldest_event() const {
  if (size_.events == 0) return std::nullopt;
  if (protected_.events == 0) return first_droppable_->queued_at;
  return std::ranges::find_if(
             entries_, [](const Entry& entry) { return entry.frame && entry.frame->is_event(); })
      ->queued_at;
}

void MemoryBacklog::append(FrameRef frame, Instant now) {
  const auto entry = add_entry(now);
  entry->frame = std::move(frame);
  share_.hold(*entry->frame, kReferenceCost);
  size_.add(*entry->frame);
  if (entry->frame->is_event()) link_to_subscription(entry, entry->frame->label().subscription);
  if (!is_droppable(*entry)) return protected_.add(*entry->frame);
  if (first_droppable_ == entries_.end()) first_droppable_ = entry;
  if (tracks_superseded_) note_latest(entry);
}

void MemoryBacklog::append_gap(Gap gap, Instant now) {
  const auto entry = add_entry(now);
  link_to_subscription(entry, gap.subscription);
  if (entry->gap) return entry->gap->extend(gap);
  entry->gap = std::make_unique<Gap>(std::move(gap));
}

bool MemoryBacklog::drop_oldest(std::string_view reason) {
  if (first_droppable_ == entries_.end()) return false;
  drop(first_droppable_, reason);
  return true;
}

bool MemoryBacklog::drop_newest(std::string_view reason) {
  if (first_droppable_ == entries_.end()) return false;
  drop(std::find_if(entries_.rbegin(), entries_.rend(), is_droppable)->self, reason);
  return true;
}

bool MemoryBacklog::drop_superseded(std::string_view reason) {
  if (superseded_.empty()) return false;
  drop(superseded_.back().self, reason);
  return true;
}

void MemoryBacklog::track_superseded(bool track) {
  if (std::exchange(tracks_superseded_, track) == track) return;
  latest_.clear();
  superseded_.clear();
  for (auto entry = first_droppable_; track && entry != entries_.end(); ++entry) {
    if (is_droppable(*entry)) note_latest(entry);
  }
}

void MemoryBacklog::write_batch(FrameSink& sink, GapNotices& notices,
                                std::vector<FrameRef>& unfinished) {
  std::vector<FrameRef> batch;
  std::vector<std::size_t> ends;  // for each entry, where its frames end in the batch
  std::size_t bytes = 0;
  for (const Entry& entry : entries_) {
    if (entry.gap && notices.enabled()) batch.push_back(notices.encode(*entry.gap));
    if (entry.frame) batch.push_back(entry.frame);
    ends.push_back(batch.size());
    bytes += entry.frame ? entry.frame->size() : 0;
    if (ends.size() == kBatchEntries || bytes >= kBatchBytes) break;
    if (entry.frame && GapNotices::is_switch(*entry.frame)) break;
  }

  const std::size_t taken = batch.empty() ? 0 : sink.write(batch);
  std::size_t begin = 0;
  for (const std::size_t end : ends) {
    if (end > taken && begin >= taken) break;
    if (end > taken) unfinished.push_back(batch[taken]);
    pop_front(notices, unfinished);
    begin = end;
  }
}

MemoryBacklog::Position MemoryBacklog::add_entry(Instant now) {
  const auto entry = entries_.emplace(entries_.end());
  entry->queued_at = now;
  entry->previous = entry->next = entries_.end();
  entry->self = entry;
  return entry;
}

// Links the entry after its subscription's last one, and absorbs that one if it is a trailing gap.
void MemoryBacklog::link_to_subscription(Position entry, SubscriptionId subscription) {
  const auto [last, is_first] = last_of_subscription_.try_emplace(subscription, entry);
  if (is_first) return;
  const auto previous = std::exchange(last->second, entry);
  previous->next = entry;
  entry->previous = previous;
  if (previous->frame) return;
  entry->gap = std::move(previous->gap);
  erase(previous, subscription);
}

void MemoryBacklog::note_latest(Position entry) {
  const FrameLabel label = entry->frame->label();
  const Topic topic{label.subscription, label.topic};
  // The key is a view into the frame, so it is replaced together with the value.
  auto node = latest_.extract(topic);
  if (node.empty()) return void(latest_.emplace(topic, entry));
  superseded_.push_back(*node.mapped());
  node.key() = topic;
  node.mapped() = entry;
  latest_.insert(std::move(node));
}

void MemoryBacklog::release_frame(Position entry) {
  if (!is_droppable(*entry)) {
    protected_.remove(*entry->frame);
  } else if (entry->is_linked()) {
    entry->unlink();
  } else if (tracks_superseded_) {
    const FrameLabel label = entry->frame->label();
    latest_.erase({label.subscription, label.topic});
  }
  if (entry == first_droppable_) {
    first_droppable_ = std::find_if(std::next(entry), entries_.end(), is_droppable);
  }
  size_.remove(*entry->frame);
  share_.release(*entry->frame, kReferenceCost);
  entry->frame.reset();
}

void MemoryBacklog::erase(Position entry, SubscriptionId subscription) {
  const auto none = entries_.end();
  if (entry->previous != none) entry->previous->next = entry->next;
  if (entry->next != none) {
    entry->next->previous = entry->previous;
  } else if (entry->previous != none) {
    last_of_subscription_[subscription] = entry->previous;
  } else {
    last_of_subscription_.erase(subscription);
  }
  entries_.erase(entry);
}

void MemoryBacklog::drop(Position entry, std::string_view reason) {
  if (entry->gap) {
    entry->gap->extend(entry->frame->label(), reason);
  } else {
    entry->gap = std::make_unique<Gap>(Gap::of(entry->frame->label(), reason));
  }
  release_frame(entry);
  if (entry->next == entries_.end()) return;

  const SubscriptionId subscription = entry->gap->subscription;
  if (entry->next->gap) entry->gap->extend(*entry->next->gap);
  entry->next->gap = std::move(entry->gap);
  erase(entry, subscription);
}

void MemoryBacklog::pop_front(GapNotices& notices, std::vector<FrameRef>& unfinished) {
  const auto entry = entries_.begin();
  if (entry->gap && !notices.enabled()) notices.defer(*entry->gap);
  if (!entry->frame) return erase(entry, entry->gap->subscription);

  const Frame& frame = *entry->frame;
  if (GapNotices::is_switch(frame)) notices.apply_switch(frame, unfinished);
  const auto subscription = frame.is_event() ? frame.label().subscription : SubscriptionId{};
  release_frame(entry);
  erase(entry, subscription);
}

}  // namespace spillway::policy
