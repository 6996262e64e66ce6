// A realm's work queues, and the procedures that join, leave, inspect or delete one. Owned by the
// realm's thread.
#pragma once

#include <map>
#include <memory>

#include "streams/call_order.hpp"
#include "streams/queues/queue.hpp"
#include "streams/queues/queue_access.hpp"

namespace spillway::streams {

class QueueApi : public realm::Observer {
 public:
  explicit QueueApi(Context& context);

  void on_rewind(const std::string& stream, Sequence kept);
  // Other nodes can cause these two.
  void on_more(const QueueName& name);
  void on_deletion(const QueueName& name);

 private:
  // A call of join that waits for the store.
  struct Joining {
    ReaderKey key;
    Reply reply;
    std::size_t max_in_flight;
    Filter filter;
    bool takes_any_filter;
    std::shared_ptr<const realm::AccessRights> rights;  // that it was allowed under
    std::optional<Sequence> after;  // if it names one, for a queue that did not exist
  };

  void join(const ProcedureCall& call);
  // Sends ERROR or defers the call, and returns false, unless the caller may join as it asks.
  bool check_join(const ProcedureCall& call, const StreamSettings& stream, Sequence after,
                  Joining& joining);
  void admit(const Joining& joining, const Expected<std::optional<store::QueueSettings>>& opened);
  void leave(const ProcedureCall& call);
  void remove(const ProcedureCall& call);
  void stats(const ProcedureCall& call);
  void dead(const ProcedureCall& call);
  void settle_dead(bool requeue, const ProcedureCall& call);

  // On nullopt the handler must return: the call has been answered, or is deferred. If the queue
  // turns out not to exist, the answer is `if_absent`, or an error if that is null.
  std::optional<QueueName> permitted_queue(const ProcedureCall& call, const Value& if_absent = {},
                                           QueueAccess::Use use = QueueAccess::Use::other);
  const Filter* known_filter(const QueueName& name) const;
  Queue* find(const QueueName& name) const;

  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_rights_changed(Session& session, const realm::IsLost& is_lost) override;
  void on_recovered(Session& session, std::uint64_t dropped) override;

  Context& context_;
  QueueAccess access_{context_, std::bind_front(&QueueApi::known_filter, this)};
  CallOrder order_{context_.limiter};
  Queue::Shared shared_;
  std::map<QueueName, std::shared_ptr<Queue>> queues_;  // those joined since the start
  std::map<QueueName, std::size_t> deletions_;          // pending in the store
};

}  // namespace spillway::streams
