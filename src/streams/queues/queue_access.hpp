// Checks a call about a queue against the queue's own filter, which only the store may know. The
// call is deferred while the store is asked, because a dynamic authorizer can decide only on a
// deferred message. Owned by the realm's thread.
#pragma once

#include <functional>
#include <unordered_map>

#include "streams/context.hpp"

namespace spillway::streams {

class QueueAccess : public realm::Observer {
 public:
  // The filter of a queue that is known to exist, or null.
  using KnownFilter = std::function<const Filter*(const store::QueueName&)>;

  // What the store said about a queue.
  struct Found {
    bool exists = false;
    Filter filter;
    SequenceRange retained;  // set if the queue does not exist, and the call has `after`
  };

  enum class Use : std::uint8_t { deletion, other };

  QueueAccess(Context& context, KnownFilter known_filter);

  // Checks that the caller may use a queue with this name, and read its events if it exists. On
  // nullopt the handler must return: ERROR has been sent, or the call is deferred.
  std::optional<Found> check(const ProcedureCall& call, const StreamSettings& stream,
                             Use use = Use::other);

 private:
  struct Lookup {
    std::uint64_t message = 0;  // Session::deferred_dispatched of the call that it is for
    std::optional<Expected<Found>> result;
  };

  // On nullopt the call is deferred.
  std::optional<Expected<Found>> find(const ProcedureCall& call, const store::QueueName& name);
  void ask_store(SessionId caller, std::uint64_t message, const store::QueueName& name,
                 bool needs_range);
  void finish(SessionId caller, std::uint64_t message, Expected<Found> result);
  void on_leave(Session& session) override { lookups_.erase(session.id); }

  Context& context_;
  KnownFilter known_filter_;
  std::unordered_map<SessionId, Lookup> lookups_;
};

}  // namespace spillway::streams
