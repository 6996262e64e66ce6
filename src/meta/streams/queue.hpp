// One queue's members, and the deliveries that they hold. What waits, is delayed or is dead stays
// in the store. It belongs to the realm's thread, and a member must be removed before its session
// ends.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

using store::streams::QueueName;
using store::streams::Settlement;

enum class DeliveryId : std::uint64_t {};

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  // The queue of each delivery in the realm.
  using Directory = std::unordered_map<DeliveryId, Queue*>;

  Queue(Context& context, Directory& directory, QueueName name, Milliseconds ack_timeout);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  // For a member, it changes the bound.
  void join(Session& session, std::size_t max_in_flight);
  // Hands back what it holds. False if it was not a member.
  bool leave(const Session& session, Settlement::Kind how);

  bool is_held_by(DeliveryId delivery, SessionId session) const;
  // These need a delivery that is held. `done` may be empty.
  void settle(const std::vector<DeliveryId>& deliveries, Settlement::Kind how, Time due,
              store::streams::Done done);
  void touch(DeliveryId delivery);

  // The store may have more for it.
  void wake();
  // Gives out what it can, and fetches more.
  void pump();
  // While a deletion is with the store, so that it takes nothing from a new queue of its name.
  void suspend(bool suspended);

  // Leased from the store, but not yet given to a member.
  std::size_t undelivered() const { return undelivered_.size(); }

 private:
  struct Member {
    Session* session;
    std::size_t max_in_flight;
    std::size_t in_flight = 0;

    std::size_t room() const;
  };
  struct Delivery {
    Member* member;
    Sequence sequence;
    std::unique_ptr<Timer> deadline;
  };

  void fetch();
  void take(Expected<store::streams::Fetched> fetched);
  // False if the event must wait for a member that is busy.
  bool place(const store::streams::Lease& lease);
  void hand_to(std::list<Member>::iterator member, DeliveryId id, Sequence sequence,
               std::string item);
  void tell_missed();
  void record(std::vector<Settlement> settlements, store::streams::Done done = {});
  void record_again();
  Value about() const { return {{"stream", name_.stream}, {"queue", name_.queue}}; }

  Context& context_;
  Directory& directory_;
  const QueueName name_;
  const Milliseconds ack_timeout_;
  std::list<Member> members_;  // the next in turn first
  std::map<DeliveryId, Delivery> deliveries_;
  std::list<store::streams::Lease> undelivered_;
  std::vector<Settlement> unrecorded_;  // that the store failed to take
  std::uint64_t missed_ = 0;            // and not yet told to any member
  bool may_have_more_ = true;
  bool fetching_ = false;
  bool suspended_ = false;
  Timer next_fetch_;
  Timer next_record_;
};

}  // namespace spillway::meta::streams
