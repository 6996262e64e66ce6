// What the nodes of a cluster agree on, and the entries of the log that change it. They are values,
// which any thread may hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "cluster/log.hpp"
#include "cluster/standing.hpp"
#include "realm/listen/ledger.hpp"
#include "realm/registry.hpp"
#include "realm/testament.hpp"

namespace spillway::cluster {

using realm::listen::Ending;
using realm::listen::Epoch;
using realm::listen::ListenerId;
using realm::listen::OfferId;

// Its id is the position of its entry.
struct Member {
  MemberId id{};
  std::string node;
  std::uint64_t process = 0;  // random, and tells a node's return from its namesake
  std::int64_t lease_ms = 0;  // its own, by which the others judge it
};

// The member has lost its lease, or is stopping: it may own nothing until it renews.
struct Resigned {
  MemberId member{};
};

// Its term is the position of its entry.
struct Leader {
  MemberId member{};
  std::uint64_t term = 0;
};

struct Profile {
  SessionId session{};
  MemberId member{};
  realm::Identity identity;
  realm::ClientFeatures features;
  std::string transport;
  std::string address;
  Serializer serializer = Serializer::msgpack;
  std::size_t max_message = 0;
};

struct Slow {
  SessionId session{};
};

struct Subscribed {
  SessionId session{};
  wamp::Match match = wamp::Match::exact;
  std::string pattern;
};

struct Registered {
  SessionId session{};
  wamp::Match match = wamp::Match::exact;
  std::string procedure;
  realm::CalleeTerms terms;
};

struct Bequeathed {
  SessionId session{};
  std::uint64_t number = 0;
  realm::Testament testament;
};

struct Listening {
  SessionId session{};
  ListenerId listener{};
  std::string pattern;
  std::string match;
  std::string group;
  std::int64_t heartbeat_ms = 0;  // zero for none, as is the next
  std::size_t capacity = 0;
  bool standing = false;
};

// As a claim, its epoch is the least that it asks for.
struct Ownership {
  std::string topic;
  std::string group;
  SessionId session{};
  ListenerId listener{};
  OfferId offer{};
  Epoch epoch{};
  Epoch replaces{};
};

// Nobody provides the topic until it gets a new subscriber.
struct Deleted {
  std::string topic;
};

struct Retained {
  std::string topic;
  PublicationId publication{};
  wamp::OwnedPayload payload;
  Value audience;
  Value details;
};

// The testament of a session whose node has died, until the leader has published it.
struct Orphaned {
  Bequeathed bequest;
  realm::Identity author;
};

// A fact rests only on those of earlier kinds. Their order is part of the stored format.
using Fact = std::variant<Member, Resigned, Leader, Profile, Slow, Subscribed, Registered,
                          Bequeathed, Listening, Ownership, Deleted, Retained, Orphaned>;

struct Entry {
  enum class Verb : std::uint8_t {
    add,
    remove,          // the fact needs only what its key is made of
    renew,           // the author's lease
    renew_and_lead,  // and the leadership, if that is vacant
  };

  Verb verb = Verb::add;
  Fact fact;
  // Of a removal, or of the ownership that a claim replaces. A Member leaves with `shutdown` if all
  // that it sent has arrived, else with `cluster`, and is expelled with `heartbeat`.
  Ending why = Ending::given_up;
  // What must still hold: the leader's term, or the last renewal of a member that is expelled.
  std::uint64_t provided = 0;
  MemberId author{};
};

// Two facts with one key cannot both hold. Each of the others is what a set of keys starts with.
std::string key_of(const Fact& fact);
std::string keys_of_session(SessionId session);
std::string keys_of_owners(std::string_view topic);
std::string keys_of_retained(std::string_view topic);
template <class Kind>
std::string keys_of_kind() {
  return key_of(Kind{}).substr(0, 1);
}

inline constexpr std::uint8_t kStateFormat = 1;

std::string encode(const Entry& entry);
Expected<Entry> decode_entry(std::string_view bytes);

}  // namespace spillway::cluster
