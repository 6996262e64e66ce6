// The hooks through which a realm calls the cluster. Sessions on other nodes appear in the realm as
// remote sessions, and the cluster learns of most changes as an Observer; these hooks cover the
// rest. Called on the realm's thread.
#pragma once

#include <functional>
#include <string_view>

#include "realm/pubsub/publication.hpp"
#include "realm/testament.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::realm {

inline constexpr std::string_view kOnNode = "spillway.cluster.on_node";

class ClusterHooks {
 public:
  virtual ~ClusterHooks() = default;

  // The name of the node that the session is connected to.
  virtual std::string_view node_of(const Session& session) const = 0;

  // Forwards an event published on this node, before local subscribers get it.
  virtual void forward(const Publication& publication) = 0;
  virtual void retain(const Publication& publication) = 0;
  // The event could not be retained, so every node must drop the earlier events of its topic.
  virtual void forget_retained(const Publication& publication) = 0;

  // Empty unless the session is the provider that owns the topic. Otherwise the function can be
  // called later to check that this node has held its lease ever since. If it has not, the topic
  // may have a new owner.
  virtual std::function<bool()> lease_check_for(SessionId session,
                                                std::string_view topic) const = 0;

  // Called before the session makes a change that other nodes must see first. The cluster holds
  // back the session's replies until the change is replicated.
  virtual void before_change(Session& session) = 0;

  // If this YIELD or ERROR responds to another node's invocation, sends it there and returns true.
  virtual bool relay_response(Session& callee, RequestId invocation,
                              const wamp::Message& response) = 0;

  virtual void add_testament(Session& session, const Testament& testament) = 0;
  virtual void flush_testaments(Session& session, Testament::Scope scope) = 0;
};

}  // namespace spillway::realm
