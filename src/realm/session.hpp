// One client's presence in a realm. It belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <spillway/slow_client.hpp>
#include <string>
#include <vector>

#include "policy/peer.hpp"
#include "realm/features.hpp"
#include "realm/rights.hpp"
#include "wamp/held_message.hpp"
#include "wamp/ids.hpp"

namespace spillway::realm {

struct Identity {
  std::string authid;
  std::string authrole;
  std::string authmethod;
  std::string authprovider;
};

struct Session {
  enum class State : std::uint8_t { establishing, joined, closed };

  Session(SessionId session_id, policy::Peer& connection)
      : id(session_id),
        peer(connection),
        outlet(&connection),
        max_message(connection.info().max_message),
        serializer(connection.info().serializer) {}

  bool may(Action action, std::string_view uri) const {
    return !rights || rights->allow(action, uri);
  }

  void set_policy(const SlowClientPolicy& chosen) {
    policy_in_force = chosen;
    peer.set_policy(chosen);
  }

  // The session is read from while nothing pauses it.
  void pause() {
    if (pauses_++ == 0) peer.pause(true);
  }
  bool is_paused() const { return pauses_ > 0; }
  void resume() {
    if (--pauses_ == 0) peer.pause(false);
  }

  const SessionId id;
  policy::Peer& peer;    // not to be touched once the session is closed
  policy::Peer* outlet;  // takes its messages: the peer, or what holds them back for a while
  const std::size_t max_message;
  const Serializer serializer;
  State state = State::establishing;
  bool congested = false;    // its backlog waits for the disk
  bool slow = false;         // between on_slow and on_recovered
  bool remote = false;       // it stands for a session on another node
  bool unreachable = false;  // that node does not answer
  ClientFeatures features;
  RequestId last_request{};

  Identity identity;
  Value authextra;                       // from its authenticator
  std::string proven_digest;             // of the configured secret or key that it logged in with
  std::shared_ptr<const Rights> rights;  // null where it has every right

  SlowClientPolicy given_policy;  // by its role, realm or host: the client may only tighten it
  SlowClientPolicy policy_in_force;
  bool policy_is_hosts = false;
  std::optional<bool> role_may_choose;  // in place of the realm's client_may_choose
  Value policy_choice;                  // the client's own, to be applied again after a reload

  std::vector<SessionId> paced_senders;  // paused until this session's congestion ends
  std::uint64_t times_paced = 0;
  // The router's results and retained events that it was sent since its outbox last reported.
  std::size_t answered_bytes = 0;
  bool awaits_outbox = false;  // it is to report, because those bytes have grown too many
  std::uint64_t unanswered_refusals = 0;  // of publications that asked for no acknowledgement
  std::list<wamp::HeldMessage> held;      // the first waits for a gate, and the rest for the first
  std::uint64_t released = 0;             // how many held messages have been handled

 private:
  std::uint32_t pauses_ = 0;
};

}  // namespace spillway::realm
