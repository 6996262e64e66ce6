// The realm's state for one client session. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <spillway/slow_client.hpp>
#include <string>
#include <vector>

#include "policy/peer.hpp"
#include "realm/access_rights.hpp"
#include "realm/features.hpp"
#include "realm/resume_hooks.hpp"
#include "wamp/messages/ids.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::realm {

struct Identity {
  std::string authid;
  std::string authrole;
  std::string authmethod;
  std::string authprovider;

  bool operator==(const Identity&) const = default;
  bool is_anonymous() const { return authmethod == "anonymous"; }
  Value to_details() const {
    return {{"authid", authid},
            {"authrole", authrole},
            {"authmethod", authmethod},
            {"authprovider", authprovider}};
  }
};

struct Session {
  enum class State : std::uint8_t { establishing, joined, closed };

  static constexpr Instant kUnknownTime = Instant::min();

  Session(SessionId session_id, policy::Peer& connection)
      : id(session_id),
        addressed_as(session_id),
        peer(connection),
        send_target(&connection),
        max_message(connection.info().max_message),
        serializer(connection.info().serializer),
        parked(connection.info().transport == kParkedTransport) {}

  bool may(Action action, std::string_view uri) const {
    return !rights || rights->allow(action, uri);
  }

  void set_policy(const SlowClientPolicy& chosen) {
    effective_policy = chosen;
    resumable == nullptr ? peer.set_policy(chosen) : resumable->set_policy(chosen);
  }

  // Like Peer::report_backlog(), with what only the realm knows, such as a resumable session's
  // queue.
  void report_backlog(std::function<void(const policy::BacklogReport&)> callback) const;

  // Between on_slow and on_recovered.
  bool is_slow() const { return slow_queues > 0; }

  // Pauses are counted: reading resumes when every pause() has had its resume().
  void pause() {
    if (pauses_++ == 0) peer.pause(true);
  }
  bool is_paused() const { return pauses_ > 0; }
  void resume() {
    if (--pauses_ == 0) peer.pause(false);
  }

  const SessionId id;
  // The id that publishers include or exclude. For a parked session it is the client's latest.
  SessionId addressed_as;
  policy::Peer& peer;         // must not be used once the session is closed
  policy::Peer* send_target;  // the peer, or a buffer that delays the session's messages
  Resumable* resumable = nullptr;
  const std::size_t max_message;
  const Serializer serializer;
  const bool parked;  // it only holds the subscriptions of a client that may resume
  State state = State::establishing;
  bool congested = false;        // the disk cannot keep up with its backlog
  std::uint8_t slow_queues = 0;  // a resumable session has two queues
  bool remote = false;           // it represents a session on another node
  bool unreachable = false;      // its node does not respond
  bool has_spoken = false;       // its first message has come
  bool may_resume = false;       // until it joins
  bool awaits_welcome = false;   // it has logged in, and its state is on its way from another node
  mutable bool filtered_by_attribute = false;  // a publisher's filter has read its attributes
  ClientFeatures features;
  RequestId last_request{};

  Instant joined_at = kUnknownTime;

  Identity identity;
  Value authextra;                             // from its login: see login_extra.hpp
  Value attributes;                            // a dictionary for publishers to filter by, or null
  std::string credential_digest;               // of the configured secret or key used to log in
  std::shared_ptr<const AccessRights> rights;  // null allows everything
  Value claims;  // from its login, and never from HELLO; null for a remote session
  // The claims that its role uses, each as a list of strings, or null. Only these are stored, or
  // shared with other nodes.
  Value used_claims;

  // From its role, realm or host; the client may only tighten it.
  SlowClientPolicy base_policy;
  SlowClientPolicy effective_policy;
  Value policy_choice;  // the client's request, reapplied after a reload

  std::vector<SessionId> throttled_sources;  // paused until this session's congestion ends
  std::uint64_t times_throttled = 0;
  Duration rate_limited{};  // how long its rate limit has kept it from being read
  // Bytes of router results and retained events sent since the outbox last reported.
  std::size_t response_bytes = 0;
  std::size_t state_bytes = 0;             // its part of the StateBudget
  std::uint64_t unreported_errors = 0;     // errors of unacknowledged publications
  std::list<wamp::OwnedMessage> deferred;  // the first is deferred, and the rest queue behind it
  std::uint64_t deferred_dispatched = 0;   // a count of the messages taken from `deferred`
  // These are last, where they need no padding.
  bool awaits_outbox = false;  // a backlog report has been requested
  bool awaits_task = false;    // see SessionTasks
  bool policy_set_by_host = false;
  std::optional<bool> role_may_choose;  // overrides the realm's client_may_choose

 private:
  std::uint32_t pauses_ = 0;
};

}  // namespace spillway::realm
