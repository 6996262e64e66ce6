#include "cluster/state/records.hpp"

#include <utility>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/wire.hpp"
#include "wamp/messages/serializer.hpp"

// The names of the fields are part of the stored format.

namespace spillway::wamp {

static void to_json(Value& value, const OwnedPayload& payload) {
  const auto binary = [](std::string_view bytes) {
    return Value::binary({bytes.begin(), bytes.end()});
  };
  const Payload view = payload.view();
  value = Value::array({view.serializer, binary(view.args), binary(view.kwargs)});
}

static void from_json(const Value& value, OwnedPayload& payload) {
  const auto bytes = [&](std::size_t index) {
    const auto& binary = value.at(index).get_binary();
    return std::string_view(reinterpret_cast<const char*>(binary.data()), binary.size());
  };
  payload = OwnedPayload({value.at(0).get<Serializer>(), bytes(1), bytes(2)});
}

}  // namespace spillway::wamp

namespace spillway::realm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Identity, authid, authrole, authmethod, authprovider)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClientFeatures, publisher_passthru, caller_passthru,
                                   call_canceling, progressive_results, progressive_invocations,
                                   callee_passthru)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RegisterOptions, invoke, forward_timeout, disclose_caller)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Testament, scope, topic, payload, options)

}  // namespace spillway::realm

namespace spillway::cluster {

constexpr const char* kUpdated = "updated";
constexpr const char* kAuthextra = "authextra";
constexpr const char* kClaims = "claims";
constexpr const char* kResumeKey = "resume";
constexpr const char* kSupersededFor = "superseded_for";
constexpr const char* kIsSuperseded = "is_superseded";

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Member, id, node, process, lease_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LeaseLost, member)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Leader, member, term)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SlowSession, session)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SubscriptionRecord, session, match, pattern)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RegistrationRecord, session, match, procedure, terms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestamentRecord, session, number, testament)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ListenerRecord, session, listener, pattern, match, group,
                                   heartbeat_ms, capacity, standing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ownership, topic, group, session, listener, offer, epoch,
                                   replaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeletedTopic, topic)

static void to_json(Value& value, const SessionRecord& record) {
  value = {{"session", record.session},       {"member", record.member},
           {"identity", record.identity},     {"features", record.features},
           {"transport", record.transport},   {"address", record.address},
           {"serializer", record.serializer}, {"max_message", record.max_message}};
  if (record.updated_identity) value[kUpdated] = *record.updated_identity;
  const auto put_bytes = [&](const char* key, const std::string& bytes) {
    if (!bytes.empty()) value[key] = Value::binary({bytes.begin(), bytes.end()});
  };
  put_bytes(kAuthextra, record.authextra);
  put_bytes(kClaims, record.claims);
  if (!record.resume_key.empty()) value[kResumeKey] = crypto::to_hex(record.resume_key);
}

static void from_json(const Value& value, SessionRecord& record) {
  value.at("session").get_to(record.session);
  value.at("member").get_to(record.member);
  value.at("identity").get_to(record.identity);
  value.at("features").get_to(record.features);
  value.at("transport").get_to(record.transport);
  value.at("address").get_to(record.address);
  value.at("serializer").get_to(record.serializer);
  value.at("max_message").get_to(record.max_message);
  if (value.contains(kUpdated)) value.at(kUpdated).get_to(record.updated_identity.emplace());
  const auto get_bytes = [&](const char* key, std::string& field) {
    if (!value.contains(key)) return;
    const auto& bytes = value.at(key).get_binary();
    field.assign(bytes.begin(), bytes.end());
  };
  get_bytes(kAuthextra, record.authextra);
  get_bytes(kClaims, record.claims);
  record.resume_key = crypto::from_hex(value.value(kResumeKey, "")).value_or("");
}

static void to_json(Value& value, const RetainedRecord& record) {
  value = {{"topic", record.topic},
           {"publication", record.publication},
           {"payload", record.payload},
           {"audience", record.audience},
           {"details", record.details}};
  if (!record.superseded_for.empty()) value[kSupersededFor] = record.superseded_for;
  if (record.is_superseded) value[kIsSuperseded] = true;
}

static void from_json(const Value& value, RetainedRecord& record) {
  value.at("topic").get_to(record.topic);
  value.at("publication").get_to(record.publication);
  value.at("payload").get_to(record.payload);
  record.audience = value.at("audience");
  record.details = value.at("details");
  if (value.contains(kSupersededFor)) value.at(kSupersededFor).get_to(record.superseded_for);
  record.is_superseded = value.contains(kIsSuperseded);
}

static void to_json(Value& value, const OrphanedTestament& record) {
  value = {{"bequest", record.testament_record}, {"author", record.author}};
  if (record.updated_author) value[kUpdated] = *record.updated_author;
}

static void from_json(const Value& value, OrphanedTestament& record) {
  value.at("bequest").get_to(record.testament_record);
  value.at("author").get_to(record.author);
  if (value.contains(kUpdated)) value.at(kUpdated).get_to(record.updated_author.emplace());
}

namespace {

// Key parts have a fixed width or a length prefix, so a key prefix matches only related keys.
struct KeyOf {
  auto operator()(const Member& it) const { return wire::join('M', it.id); }
  auto operator()(const LeaseLost& it) const { return wire::join('m', it.member); }
  auto operator()(const Leader& /*it*/) const { return std::string("L"); }
  auto operator()(const SessionRecord& it) const { return keys_of_session(it.session); }
  auto operator()(const SlowSession& it) const { return wire::join('S', it.session, 'w'); }
  auto operator()(const SubscriptionRecord& it) const {
    return wire::join('S', it.session, 's', it.match, it.pattern);
  }
  auto operator()(const RegistrationRecord& it) const {
    return wire::join('S', it.session, 'r', it.match, it.procedure);
  }
  auto operator()(const TestamentRecord& it) const {
    return wire::join('S', it.session, 't', it.number);
  }
  auto operator()(const ListenerRecord& it) const {
    return wire::join('S', it.session, 'l', it.listener);
  }
  auto operator()(const Ownership& it) const { return keys_of_owners(it.topic) + it.group; }
  auto operator()(const DeletedTopic& it) const { return "D" + it.topic; }
  auto operator()(const RetainedRecord& it) const {
    return keys_of_retained(it.topic) + wire::pack(it.audience);
  }
  auto operator()(const OrphanedTestament& it) const {
    return wire::join('T', it.testament_record.session, it.testament_record.testament.scope,
                      it.testament_record.number);
  }
};

template <std::size_t kKind = 0>
std::optional<Record> record_of_kind(std::size_t kind, const Value& fields) {
  if constexpr (kKind == std::variant_size_v<Record>) {
    return std::nullopt;
  } else {
    if (kind == kKind) return fields.get<std::variant_alternative_t<kKind, Record>>();
    return record_of_kind<kKind + 1>(kind, fields);
  }
}

bool is_dictionary_or_null(const Value& value) { return value.is_object() || value.is_null(); }

// Whether each field holds a value that this release knows. Names go into gap notices and meta
// events, which hold only UTF-8.
struct IsInRange {
  bool operator()(const Member& it) const {
    return is_utf8(it.node) && it.lease_ms >= 0 &&
           it.lease_ms <= Duration::max() / std::chrono::milliseconds(1);
  }
  bool operator()(const SessionRecord& it) const {
    return wamp::index_of(it.serializer) < wamp::kSerializers.size() && it.session != SessionId{};
  }
  bool operator()(const SubscriptionRecord& it) const {
    return it.match <= wamp::Match::wildcard && is_utf8(it.pattern);
  }
  bool operator()(const Ownership& it) const { return is_utf8(it.topic) && is_utf8(it.group); }
  bool operator()(const DeletedTopic& it) const { return is_utf8(it.topic); }
  bool operator()(const RegistrationRecord& it) const {
    return it.match <= wamp::Match::wildcard && it.terms.invoke <= realm::Invoke::random &&
           is_utf8(it.procedure);
  }
  bool operator()(const TestamentRecord& it) const {
    return it.testament.scope <= realm::Testament::Scope::destroyed &&
           (*this)(it.testament.payload) && is_dictionary_or_null(it.testament.options);
  }
  bool operator()(const ListenerRecord& it) const {
    return it.heartbeat_ms <= Duration::max() / std::chrono::milliseconds(2);
  }
  bool operator()(const RetainedRecord& it) const {
    return (*this)(it.payload) && is_dictionary_or_null(it.details);
  }
  bool operator()(const OrphanedTestament& it) const { return (*this)(it.testament_record); }
  bool operator()(const wamp::OwnedPayload& it) const {
    return wamp::index_of(it.view().serializer) < wamp::kSerializers.size();
  }
  template <class Other>
  bool operator()(const Other& /*it*/) const {
    return true;
  }
};

// Drops the fields that the first release lacks. Returns whether any was set.
bool drop_later_fields(Record& record) {
  bool was_set = false;
  const auto drop = [&]<class Field>(Field& field) {
    was_set = std::exchange(field, Field()) != Field() || was_set;
  };
  if (auto* stored = std::get_if<SessionRecord>(&record)) {
    drop(stored->updated_identity);
    drop(stored->authextra);
    drop(stored->resume_key);
    drop(stored->claims);
  } else if (auto* event = std::get_if<RetainedRecord>(&record)) {
    drop(event->superseded_for);
    drop(event->is_superseded);
  } else if (auto* orphan = std::get_if<OrphanedTestament>(&record)) {
    drop(orphan->updated_author);
  }
  return was_set;
}

}  // namespace

std::string key_of(const Record& record) { return std::visit(KeyOf{}, record); }
std::string keys_of_session(SessionId session) { return wire::join('S', session); }
std::string keys_of_owners(std::string_view topic) { return wire::join('O', topic); }
std::string keys_of_retained(std::string_view topic) { return wire::join('R', topic); }

RecordSummary summary_of(const Record& record) {
  StateEntry entry{.record = record};
  std::string bytes = encode(entry);
  const std::size_t size = bytes.size();
  if (drop_later_fields(entry.record)) bytes = encode(entry);
  return {crypto::fingerprint(bytes), size};
}

std::string encode(const StateEntry& entry) {
  const Value fields = std::visit([](const auto& record) { return Value(record); }, entry.record);
  return wire::join(kStateFormat, entry.verb, entry.why, entry.precondition, entry.author,
                    static_cast<std::uint8_t>(entry.record.index()), wire::pack(fields));
}

Expected<StateEntry> decode_entry(std::string_view bytes) {
  wire::Reader reader(bytes);
  if (const auto format = reader.get<std::uint8_t>(); format != kStateFormat) {
    return Failure{
        fmt::format("the shared log has an entry of format {}, and this release reads {}", format,
                    kStateFormat)};
  }
  StateEntry entry;
  std::uint8_t kind = 0;
  reader.read(entry.verb, entry.why, entry.precondition, entry.author, kind);
  try {
    auto record = record_of_kind(kind, wire::unpack(reader.text()));
    if (!record)
      return Failure{fmt::format("the shared log has an entry of unknown kind {}", kind)};
    entry.record = std::move(*record);
  } catch (const Value::exception& error) {
    return Failure{fmt::format("the shared log has a damaged entry: {}", error.what())};
  }
  if (entry.why > EndReason::released || !std::visit(IsInRange{}, entry.record)) {
    return Failure{"the shared log has an entry with a value that this release does not know"};
  }
  return entry;
}

}  // namespace spillway::cluster
