// The events and gap notices that wait for a resumable client, in the order that it will get them.
// An outbox can only be appended to, so the queue is a list of segments, and older events join it
// as a segment of their own. It exists only while something waits. Owned by the realm's thread.
#pragma once

#include <list>
#include <map>

#include "resume/queue_segment.hpp"
#include "resume/send_window.hpp"

namespace spillway::resume {

class EventQueue final : private QueueSegment::Owner {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // These three are called after a scheduled flush, and may destroy the queue.
    virtual void on_flushed() = 0;
    virtual void on_evicted(policy::LimitKind reason) = 0;
    virtual void on_set_aside_evicted(SubscriptionId subscription) = 0;
    // These may be called while the broker routes an event.
    virtual void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) = 0;
    virtual void on_recovered(std::uint64_t dropped) = 0;
    virtual void on_congestion_ended() = 0;
  };

  EventQueue(Context& context, Owner& owner, Serializer serializer, const SlowClientPolicy& policy)
      : context_(context), owner_(owner), serializer_(serializer), policy_(policy) {}

  bool empty() const { return segments_.empty() && set_aside_.empty(); }
  // Nothing waits but what is set aside.
  bool is_drained() const { return segments_.empty(); }
  // The disk cannot keep up, so publishers must pause.
  bool is_congested() const { return congested_segments_ > 0; }
  policy::BacklogReport report() const;
  void set_policy(const SlowClientPolicy& policy);

  // The segment for new events.
  QueueSegment& newest();
  // The segment for events that come from another node or a file, which precede all of newest().
  QueueSegment& imported(bool was_sent);

  // Takes over the frames, to send them again before all others.
  void put_back(UnconfirmedFrames& frames);
  // Forgets the frames that were sent, up to the first with this id. False if none has it.
  bool skip_through(PublicationId id, LastConfirmed& last);

  // The segment that keeps a subscription which has not been renewed out of the others' way.
  QueueSegment& set_aside(SubscriptionId subscription);
  // Puts the events that were set aside at the front.
  void restore(SubscriptionId subscription);
  void restore_all();
  void discard_set_aside(SubscriptionId subscription);

  // Without a reader the queue is parked.
  void set_reader(QueueReader* reader);
  // Passes frames to the reader while it has room.
  void drain();
  void schedule_drain() { newest().schedule_flush(); }

 private:
  using Segments = std::list<QueueSegment>;

  QueueReader* reader_of(const QueueSegment& segment) override;
  void on_flushed(QueueSegment& segment) override;
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_congested(bool congested) override;

  QueueSegment& insert(Segments& list, Segments::iterator before);

  Context& context_;
  Owner& owner_;
  const Serializer serializer_;
  SlowClientPolicy policy_;
  QueueReader* reader_ = nullptr;
  std::size_t slow_segments_ = 0;
  std::size_t congested_segments_ = 0;
  std::uint64_t dropped_ = 0;  // by segments that are gone
  Segments segments_;
  std::map<SubscriptionId, Segments> set_aside_;  // one segment each, in a list to splice from
};

}  // namespace spillway::resume
