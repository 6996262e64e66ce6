// The newer part of a backlog, where events can still be discarded. Each loss leaves a gap that
// travels with the next event of its subscription, so that one notice covers a whole run of them.
// It belongs to its outbox's thread.
#pragma once

#include <boost/intrusive/list.hpp>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "policy/gap_notices.hpp"
#include "policy/memory_budget.hpp"
#include "policy/sink.hpp"
#include "policy/tally.hpp"
#include "policy/timers.hpp"

namespace spillway::policy {

class MemoryBacklog {
 public:
  explicit MemoryBacklog(MemoryBudget::Share& share) : share_(share) {}
  MemoryBacklog(const MemoryBacklog&) = delete;
  MemoryBacklog& operator=(const MemoryBacklog&) = delete;
  ~MemoryBacklog();

  bool empty() const { return entries_.empty(); }
  const Tally& size() const { return size_; }
  // The part that no policy may discard.
  const Tally& protected_size() const { return protected_; }
  std::optional<Instant> oldest_event() const;
  // Of the first frame, whatever it is. The backlog must not be empty.
  Instant oldest() const { return entries_.front().queued_at; }

  void append(FrameRef frame, Instant now);
  // Records that an event which was never appended is lost.
  void append_loss(const FrameLabel& lost, std::string_view reason, Instant now);

  // Each discards one application event, and returns whether there was one.
  bool drop_oldest(std::string_view reason);
  bool drop_newest(std::string_view reason);
  // One that a newer event of its subscription and topic has replaced, the latest such first.
  bool drop_superseded(std::string_view reason);
  // Needed by drop_superseded(), and costly otherwise.
  void track_superseded(bool track);

  // Offers the sink one batch from the front, with its notices. Once the sink has a notice, the
  // event behind it may not be dropped any more: such frames are moved to `unfinished`, which must
  // go out before anything else does.
  void offer(Sink& sink, GapNotices& notices, std::vector<FrameRef>& unfinished);

 private:
  struct Entry;
  using Position = std::list<Entry>::iterator;
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  // An entry without a frame is a gap that no event follows, and is the last of its subscription.
  struct Entry : Hook {
    FrameRef frame;
    std::unique_ptr<Gap> gap;  // just before the frame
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
  void join_subscription(Position entry, SubscriptionId subscription);
  void note_latest(Position entry);
  void release_frame(Position entry);
  void erase(Position entry, SubscriptionId subscription);
  void drop(Position entry, std::string_view reason);
  void pop_front(GapNotices& notices, std::vector<FrameRef>& unfinished);

  MemoryBudget::Share& share_;
  std::list<Entry> entries_;
  Tally size_;
  Tally protected_;
  Position first_droppable_ = entries_.end();
  std::unordered_map<SubscriptionId, Position> last_of_subscription_;
  bool tracks_superseded_ = false;
  std::unordered_map<Topic, Position, TopicHash> latest_;
  boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>> superseded_;
};

}  // namespace spillway::policy
