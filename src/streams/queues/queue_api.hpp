// A realm's work queues, and the procedures that join, leave, inspect or delete one. Owned by the
// realm's thread.
#pragma once

#include <map>
#include <memory>

#include "streams/queues/queue.hpp"

namespace spillway::streams {

class QueueApi : public realm::Observer {
 public:
  explicit QueueApi(Context& context);

  void on_growth(const std::string& stream);
  void on_rewind(const std::string& stream, Sequence kept);
  // Other nodes can cause these two.
  void on_more(const QueueName& name);
  void on_deletion(const QueueName& name);

 private:
  void join(const ProcedureCall& call);
  void leave(const ProcedureCall& call);
  void remove(const ProcedureCall& call);
  void stats(const ProcedureCall& call);
  void dead(const ProcedureCall& call);
  void settle_dead(bool requeue, const ProcedureCall& call);

  // On nullopt the handler must return: ERROR has been sent, or the call is deferred.
  std::optional<QueueName> permitted_queue(const ProcedureCall& call) const;
  Queue* find(const QueueName& name) const;

  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_rights_changed(Session& session, const realm::IsLost& is_lost) override;
  void on_recovered(Session& session, std::uint64_t dropped) override;

  Context& context_;
  Queue::Shared shared_;
  std::map<QueueName, std::shared_ptr<Queue>> queues_;  // those joined since the start
  std::map<QueueName, std::size_t> deletions_;          // pending in the store
};

}  // namespace spillway::streams
