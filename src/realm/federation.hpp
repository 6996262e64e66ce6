// The seam through which a realm is part of a cluster. Other nodes' sessions are in the realm as
// remote ones, and this carries what no observer sees. It is called on the realm's thread.
#pragma once

#include <functional>
#include <string_view>

#include "realm/publication.hpp"
#include "realm/testament.hpp"
#include "wamp/messages.hpp"

namespace spillway::realm {

inline constexpr std::string_view kOnNode = "spillway.cluster.on_node";

class Federation {
 public:
  virtual ~Federation() = default;

  // The name of the node that the session is connected to.
  virtual std::string_view node_of(const Session& session) const = 0;

  // An event that begins here, before this node's subscribers get it.
  virtual void forward(const Publication& publication) = 0;
  virtual void retain(const Publication& publication) = 0;

  // Empty unless the session owns the topic as its provider. Then it tells, at any later time,
  // whether the node has kept its lease since, without which the topic may have had a new owner.
  virtual std::function<bool()> tenure_of(SessionId session, std::string_view topic) const = 0;

  // The session is about to be told of a change that the other nodes should know of first.
  virtual void before_change(Session& session) = 0;

  // Whether this YIELD or ERROR answers another node's invocation, and has been sent there.
  virtual bool relay_answer(Session& callee, RequestId invocation, const wamp::Message& answer) = 0;

  virtual void add_testament(Session& session, const Testament& testament) = 0;
  virtual void flush_testaments(Session& session, Testament::Scope scope) = 0;
};

}  // namespace spillway::realm
