#include "cluster/state/facts.hpp"

#include "cluster/wire.hpp"
#include "policy/log.hpp"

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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CalleeTerms, invoke, forward_timeout, disclose_caller)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Testament, scope, topic, payload, options)

}  // namespace spillway::realm

namespace spillway::cluster {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Member, id, node, process, lease_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resigned, member)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Leader, member, term)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, session, member, identity, features, transport, address,
                                   serializer, max_message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slow, session)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subscribed, session, match, pattern)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Registered, session, match, procedure, terms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bequeathed, session, number, testament)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Listening, session, listener, pattern, match, group,
                                   heartbeat_ms, capacity, standing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ownership, topic, group, session, listener, offer, epoch,
                                   replaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Deleted, topic)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Retained, topic, publication, payload, audience, details)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Orphaned, bequest, author)

namespace {

// Keys have the form of what wire::put() writes, so no key is the start of an unrelated one.
struct KeyOf {
  std::string operator()(const Member& fact) const { return wire::join('M', fact.id); }
  std::string operator()(const Resigned& fact) const { return wire::join('m', fact.member); }
  std::string operator()(const Leader& /*fact*/) const { return "L"; }
  std::string operator()(const Profile& fact) const { return keys_of_session(fact.session); }
  std::string operator()(const Slow& fact) const { return wire::join('S', fact.session, 'w'); }
  std::string operator()(const Subscribed& fact) const {
    return wire::join('S', fact.session, 's', fact.match, fact.pattern);
  }
  std::string operator()(const Registered& fact) const {
    return wire::join('S', fact.session, 'r', fact.match, fact.procedure);
  }
  std::string operator()(const Bequeathed& fact) const {
    return wire::join('S', fact.session, 't', fact.number);
  }
  std::string operator()(const Listening& fact) const {
    return wire::join('S', fact.session, 'l', fact.listener);
  }
  std::string operator()(const Ownership& fact) const {
    return keys_of_owners(fact.topic) + fact.group;
  }
  std::string operator()(const Deleted& fact) const { return "D" + fact.topic; }
  std::string operator()(const Retained& fact) const {
    return keys_of_retained(fact.topic) + wire::pack(fact.audience);
  }
  std::string operator()(const Orphaned& fact) const {
    return wire::join('T', fact.bequest.session, fact.bequest.testament.scope, fact.bequest.number);
  }
};

template <std::size_t kKind = 0>
std::optional<Fact> fact_of_kind(std::size_t kind, const Value& fields) {
  if constexpr (kKind == std::variant_size_v<Fact>) {
    return std::nullopt;
  } else {
    if (kind == kKind) return fields.get<std::variant_alternative_t<kKind, Fact>>();
    return fact_of_kind<kKind + 1>(kind, fields);
  }
}

}  // namespace

std::string key_of(const Fact& fact) { return std::visit(KeyOf{}, fact); }
std::string keys_of_session(SessionId session) { return wire::join('S', session); }
std::string keys_of_owners(std::string_view topic) { return wire::join('O', topic); }
std::string keys_of_retained(std::string_view topic) { return wire::join('R', topic); }

std::string encode(const Entry& entry) {
  const Value fields = std::visit([](const auto& fact) { return Value(fact); }, entry.fact);
  return wire::join(kStateFormat, entry.verb, entry.why, entry.provided, entry.author,
                    static_cast<std::uint8_t>(entry.fact.index()), wire::pack(fields));
}

Expected<Entry> decode_entry(std::string_view bytes) {
  wire::Reader reader(bytes);
  if (const auto format = reader.get<std::uint8_t>(); format != kStateFormat) {
    return Failure{
        fmt::format("the shared log has an entry of format {}, and this release reads {}", format,
                    kStateFormat)};
  }
  Entry entry;
  std::uint8_t kind = 0;
  reader.read(entry.verb, entry.why, entry.provided, entry.author, kind);
  try {
    auto fact = fact_of_kind(kind, wire::unpack(reader.text()));
    if (!fact) return Failure{fmt::format("the shared log has an entry of unknown kind {}", kind)};
    entry.fact = std::move(*fact);
  } catch (const Value::exception& error) {
    return Failure{fmt::format("the shared log has a damaged entry: {}", error.what())};
  }
  return entry;
}

}  // namespace spillway::cluster
