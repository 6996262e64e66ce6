// One work queue's members, and their in-flight deliveries. Waiting, delayed and dead events stay
// in the store. Owned by the realm's thread. A member must be removed before its session ends.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "streams/context.hpp"

namespace spillway::streams {

using store::QueueName;
using store::Settlement;

enum class DeliveryId : std::uint64_t {};

inline constexpr std::size_t kDefaultInFlight = 16;

class Queue final : public StreamTail::Watcher, public std::enable_shared_from_this<Queue> {
 public:
  // The queue of each delivery in the realm.
  using DeliveryIndex = std::unordered_map<DeliveryId, Queue*>;

  // The fetches of one stream's queues. Streams are counted apart, so that one that does not answer
  // holds up no other.
  struct Fetches {
    std::size_t pending = 0;
    std::deque<std::weak_ptr<Queue>> waiting;
  };

  // What a realm's queues share, which QueueLimits bounds.
  struct Shared {
    DeliveryIndex deliveries;
    std::size_t undelivered_bytes = 0;
    std::map<std::string, Fetches> fetches;
  };

  Queue(Context& context, Shared& shared, QueueName name, const store::QueueSettings& settings);
  ~Queue() override;

  const Filter& filter() const { return filter_; }
  bool has_member(const Session& session) const;

  // For an existing member, this only updates `max_in_flight`.
  void join(Session& session, std::size_t max_in_flight);
  // Settles the member's deliveries with `how`. Returns false if the session was not a member.
  bool leave(const Session& session, Settlement::Kind how);

  bool is_held_by(DeliveryId delivery, SessionId session) const;
  // These need deliveries that are in flight. `done` may be empty.
  void settle(const std::vector<DeliveryId>& deliveries, Settlement::Kind how, Time due,
              store::Done done);
  void touch(DeliveryId delivery);

  // The stream has lost the events after `kept`, and their sequences may be reused.
  void rewind(Sequence kept);
  // Notifies the members that the queue has been deleted.
  void notify_deleted();

  // Called when the store may have more events for this queue.
  void wake();
  // Delivers leased events to members with capacity, and fetches more.
  void pump();
  // Stops fetching while a deletion is pending, so that this object takes no events from a new
  // queue with the same name.
  void suspend(bool suspended);

  // Leased from the store, but not yet given to a member.
  std::size_t undelivered() const { return undelivered_.size(); }

 private:
  struct Member {
    Session* session;
    std::size_t max_in_flight;
    std::size_t in_flight = 0;
  };
  struct Delivery {
    Member* member;
    Sequence sequence;
    std::unique_ptr<Timer> deadline;
  };

  void on_events(std::span<const Event* const> /*events*/, std::size_t& /*budget*/) override {
    wake();
  }
  void on_range(SequenceRange /*range*/) override { wake(); }

  std::size_t room_of(const Member& member) const;
  void fetch();
  static void end_fetch(Fetches& fetches, std::size_t max_fetches);
  void take(Expected<store::FetchResult> fetched);
  // Returns false if the event must wait for a busy member.
  bool try_deliver(const store::Lease& lease);
  void deliver_to(std::list<Member>::iterator member, DeliveryId id, Sequence sequence,
                  std::string item);
  void set_aside_corrupt();
  void report_missed();
  void store_settlements(std::vector<Settlement> settlements, store::Done done = {});
  void retry_settlements();
  Value about() const { return {{"stream", name_.stream}, {"queue", name_.queue}}; }

  Context& context_;
  Shared& shared_;
  const QueueName name_;
  const Milliseconds ack_timeout_;
  const Filter filter_;
  std::optional<StreamTail::Watch> watch_;  // while there are members
  std::list<Member> members_;               // in round-robin order
  std::map<DeliveryId, Delivery> deliveries_;
  std::list<store::Lease> undelivered_;
  std::size_t undelivered_bytes_ = 0;           // as of the last pump()
  std::vector<Settlement> failed_settlements_;  // failed in the store, and awaiting a retry
  std::uint64_t missed_ = 0;  // lost to retention, and not yet reported to a member
  bool may_have_more_ = true;
  bool fetching_ = false;  // or waiting to
  bool suspended_ = false;
  Timer next_fetch_;
  Timer retry_timer_;
};

}  // namespace spillway::streams
