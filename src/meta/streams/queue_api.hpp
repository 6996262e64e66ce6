// A realm's queues, and the procedures that name one: to join, leave, inspect or delete it. It
// belongs to the realm's thread.
#pragma once

#include <map>
#include <memory>

#include "meta/streams/queue.hpp"

namespace spillway::meta::streams {

class QueueApi : public realm::Observer {
 public:
  explicit QueueApi(Context& context);

  void on_growth(const std::string& stream);
  // These two are the work of other nodes.
  void on_more(const QueueName& name);
  void on_deletion(const QueueName& name) { queues_.erase(name); }

 private:
  void join(const ProcedureCall& call);
  void leave(const ProcedureCall& call);
  void remove(const ProcedureCall& call);
  void stats(const ProcedureCall& call);
  void dead(const ProcedureCall& call);
  void settle_dead(bool requeue, const ProcedureCall& call);

  // Nothing where the handler is to return.
  std::optional<QueueName> permitted_queue(const ProcedureCall& call) const;
  Queue* find(const QueueName& name) const;

  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_new_rights(Session& session, const realm::IsLost& is_lost) override;
  void on_recovered(Session& session, std::uint64_t dropped) override;

  Context& context_;
  Queue::Directory deliveries_;
  std::map<QueueName, std::shared_ptr<Queue>> queues_;  // that were joined in this run
  std::map<QueueName, std::size_t> deletions_;          // that are with the store
};

}  // namespace spillway::meta::streams
