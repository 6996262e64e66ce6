// The interfaces through which a realm calls the code that resumes clients: see src/resume/. Called
// on the realm's thread.
#pragma once

#include <spillway/value.hpp>
#include <string_view>
#include <vector>

#include "policy/backlog_report.hpp"
#include "policy/gap.hpp"

namespace spillway::realm {

struct Session;
struct Subscription;
struct Testament;

// The transport in a parked session's PeerInfo. It is part of the cluster's stored format.
inline constexpr std::string_view kParkedTransport = "parked";

enum class SessionEnd : std::uint8_t {
  resumable,  // the connection is lost or replaced, or the router is stopping
  goodbye,    // by the client
  closed,     // by the router, for good
};

// The state of one resumable client. Its session and its parked session both point to it.
class Resumable {
 public:
  virtual ~Resumable() = default;
  // Identifies the client on every node, and does not reveal its ID.
  virtual std::string_view key() const = 0;

  // These take the client's events, except those of private topics, and its subscriptions' gaps.
  virtual void push(const FrameRef& event) = 0;
  virtual void push(policy::Gap gap) = 0;
  // Passes the events of this turn to the session's peer, so that nothing overtakes them.
  virtual void flush() = 0;
  // Also sets the policy of the session's peer.
  virtual void set_policy(const SlowClientPolicy& policy) = 0;
  // What has not yet been passed to the session's peer.
  virtual policy::BacklogReport report() const = 0;

  // After SUBSCRIBED, and after the observers.
  virtual void on_subscribed(const Subscription& subscription) = 0;
  virtual void on_confirmed(std::uint64_t checkpoint) = 0;
  virtual void on_backlog() = 0;
  // The session has another role, or other claims.
  virtual void on_login_changed() = 0;
  // Before the session's subscriptions are removed. Unless it is parked, this destroys the state.
  virtual void on_end(Session& session, SessionEnd how) = 0;

  // Takes the testaments of scope `destroyed` of the session that has just been parked.
  virtual void keep_testaments(std::vector<Testament> testaments) = 0;
  // Drops those that an earlier session left.
  virtual void forget_testaments() = 0;
};

class ResumeHooks {
 public:
  virtual ~ResumeHooks() = default;
  // Whether a client that has sent these details of HELLO could turn out to be resumable.
  virtual bool may_resume(const Session& session, const Value& hello) const = 0;
  // Replaces the rest of Realm::admit(). It aborts the session, or welcomes it now or later.
  virtual void admit(Session& session, const Value& hello) = 0;
  virtual std::size_t parked_count() const = 0;
};

}  // namespace spillway::realm
