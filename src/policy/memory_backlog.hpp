// The newer, in-memory part of a backlog, from which events can still be dropped. Each drop is
// recorded in a gap attached to the subscription's next event, so that one notice covers
// consecutive drops. Owned by its outbox's thread.
#pragma once

#include <boost/intrusive/list.hpp>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/timers.hpp"
#include "policy/frame_sink.hpp"
#include "policy/gap_notices.hpp"
#include "policy/memory_budget.hpp"
#include "policy/queue_size.hpp"

namespace spillway::policy {

class MemoryBacklog {
 public:
  explicit MemoryBacklog(MemoryBudget::Share& share) : share_(share) {}
  MemoryBacklog(const MemoryBacklog&) = delete;
  MemoryBacklog& operator=(const MemoryBacklog&) = delete;
  ~MemoryBacklog();

  bool empty() const { return entries_.empty(); }
  const QueueSize& size() const { return size_; }
  // The part that no policy may discard.
  const QueueSize& protected_size() const { return protected_; }
  std::optional<Instant> oldest_event() const;
  // When the first entry, of any kind, was queued. The backlog must not be empty.
  Instant oldest() const { return entries_.front().queued_at; }

  void append(FrameRef frame, Instant now);
  // Records that events which were never appended are lost.
  void append_gap(Gap gap, Instant now);

  // Each discards one application event, and returns whether there was one.
  bool drop_oldest(std::string_view reason);
  bool drop_newest(std::string_view reason);
  // Drops an event that has a newer one of the same subscription and topic, choosing the most
  // recently superseded.
  bool drop_superseded(std::string_view reason);
  // drop_superseded() needs this on. It is costly, so keep it off otherwise.
  void track_superseded(bool track);

  // Writes one batch from the front to the sink, with its gap notices. Once a notice is written,
  // the event after it may no longer be dropped. Such frames are moved to `unfinished`, and must be
  // sent before anything else.
  void write_batch(FrameSink& sink, GapNotices& notices, std::vector<FrameRef>& unfinished);

 private:
  struct Entry;
  using Position = std::list<Entry>::iterator;
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  // An entry without a frame is a trailing gap, and is always the last of its subscription.
  struct Entry : Hook {
    FrameRef frame;
    std::unique_ptr<Gap> gap;  // events lost just before the frame
    Instant queued_at;
    Position previous;  // of the same subscription, or end()
    Position next;
    Position self;
  };

  using Topic = std::pair<SubscriptionId, std::string_view>;
  struct TopicHash {
    std::size_t operator()(const Topic& topic) const {
      return std::hash<std::string_view>{}(topic.second) + number(topic.first);
    }
  };

  static bool is_droppable(const Entry& entry) {
    return entry.frame && entry.frame->kind() == FrameKind::event;
  }

  Position add_entry(Instant now);
  void link_to_subscription(Position entry, SubscriptionId subscription);
  void note_latest(Position entry);
  void release_frame(Position entry);
  void erase(Position entry, SubscriptionId subscription);
  void drop(Position entry, std::string_view reason);
  void pop_front(GapNotices& notices, std::vector<FrameRef>& unfinished);

  MemoryBudget::Share& share_;
  std::list<Entry> entries_;
  QueueSize size_;
  QueueSize protected_;
  Position first_droppable_ = entries_.end();
  std::unordered_map<SubscriptionId, Position> last_of_subscription_;
  bool tracks_superseded_ = false;
  std::unordered_map<Topic, Position, TopicHash> latest_;
  boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>> superseded_;
};

}  // namespace spillway::policy
