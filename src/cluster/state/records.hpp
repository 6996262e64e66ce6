// The records that make up the cluster's replicated state, and the log entries that add and remove
// them. They are plain values, which any thread may hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/log.hpp"
#include "cluster/membership_view.hpp"
#include "listen/ownership_arbiter.hpp"
#include "realm/rpc/registry.hpp"
#include "realm/testament.hpp"

namespace spillway::cluster {

using listen::EndReason;
using listen::Epoch;
using listen::ListenerId;
using listen::OfferId;

// A node that has joined. Its id is the log position of the entry that added it.
struct Member {
  MemberId id{};
  std::string node;
  std::uint64_t process = 0;  // random; distinguishes processes that use the same name
  std::int64_t lease_ms = 0;  // this member's setting, by which the others time its expulsion
};

// The member has lost its lease, or is stopping. It may own nothing until it renews.
struct LeaseLost {
  MemberId member{};
};

// The term is the log position of the renewal that made the member the leader.
struct Leader {
  MemberId member{};
  std::uint64_t term = 0;
};

struct SessionRecord {
  SessionId session{};
  MemberId member{};
  realm::Identity identity;
  realm::ClientFeatures features;
  std::string transport;
  std::string address;
  Serializer serializer = Serializer::msgpack;
  std::size_t max_message = 0;
  // Set if a reload has changed the identity. `identity` keeps its value from the time of joining.
  std::optional<realm::Identity> updated_identity;
  std::string authextra;   // the part that the meta API may show, encoded by wire::pack()
  std::string resume_key;  // empty unless the session is resumable or parked
  std::string claims;      // those that its role's permissions use, encoded by wire::pack()

  const realm::Identity& present_identity() const {
    return updated_identity ? *updated_identity : identity;
  }
};

struct SlowSession {
  SessionId session{};
};

struct SubscriptionRecord {
  SessionId session{};
  wamp::Match match = wamp::Match::exact;
  std::string pattern;
};

struct RegistrationRecord {
  SessionId session{};
  wamp::Match match = wamp::Match::exact;
  std::string procedure;
  realm::RegisterOptions terms;
};

struct TestamentRecord {
  SessionId session{};
  std::uint64_t number = 0;
  realm::Testament testament;
};

struct ListenerRecord {
  SessionId session{};
  ListenerId listener{};
  std::string pattern;
  std::string match;
  std::string group;
  std::int64_t heartbeat_ms = 0;  // zero means none, here and in `capacity`
  std::size_t capacity = 0;
  bool standing = false;
};

// A provider owns a topic in a group. In a proposal, `epoch` is the lowest acceptable epoch.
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
struct DeletedTopic {
  std::string topic;
};

struct RetainedRecord {
  std::string topic;
  PublicationId publication{};
  wamp::OwnedPayload payload;
  Value audience;
  Value details;
  // For an event without a recipient list: the lists of later events that were dropped, as in
  // RetainedEvents. When there are too many, `is_superseded` marks it stale for everyone.
  std::vector<Value> superseded_for;
  bool is_superseded = false;
};

// The testament of a session whose node has died. It stays until the leader has published it.
struct OrphanedTestament {
  TestamentRecord testament_record;
  realm::Identity author;
  std::optional<realm::Identity> updated_author;  // as in its SessionRecord
};

// A record depends only on records of earlier kinds. The order is part of the stored format.
using Record = std::variant<Member, LeaseLost, Leader, SessionRecord, SlowSession,
                            SubscriptionRecord, RegistrationRecord, TestamentRecord, ListenerRecord,
                            Ownership, DeletedTopic, RetainedRecord, OrphanedTestament>;

// The reason given when force_reregister on another node removes a RegistrationRecord.
inline constexpr EndReason kReregistered = EndReason::rebalance;

struct StateEntry {
  enum class Verb : std::uint8_t {
    add,
    remove,          // only the record's key fields need be set
    renew,           // renews the author's lease
    renew_and_lead,  // also takes the leadership, if it is vacant
    update,          // sets a SessionRecord's updated_identity, authextra and claims
  };

  Verb verb = Verb::add;
  Record record;
  // The reason for a removal, or for ending the ownership that a claim replaces. For a Member it is
  // `shutdown` if all that it sent was delivered, `cluster` if not, and `heartbeat` if expelled.
  EndReason why = EndReason::released;
  // If nonzero, the entry applies only while this is the leader's term or, for an expulsion, the
  // position of that member's last renewal.
  std::uint64_t precondition = 0;
  MemberId author{};
};

// The state holds at most one record for each key. The other functions return key prefixes.
std::string key_of(const Record& record);
std::string keys_of_session(SessionId session);
std::string keys_of_owners(std::string_view topic);
std::string keys_of_retained(std::string_view topic);
template <class Kind>
std::string keys_of_kind() {
  return key_of(Kind{}).substr(0, 1);
}

inline constexpr std::uint8_t kStateFormat = 1;

struct RecordSummary {
  // The record's share of the checksum. It omits the fields added since the first release, whose
  // nodes drop those fields and skip `update` entries, and must still reach the same checksum.
  std::uint64_t fingerprint = 0;
  std::size_t size = 0;  // of the entry that adds it
};
RecordSummary summary_of(const Record& record);

std::string encode(const StateEntry& entry);
Expected<StateEntry> decode_entry(std::string_view bytes);

}  // namespace spillway::cluster
