#include "meta/session_api.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "realm/login_extra.hpp"
#include "wamp/messages/random_id.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::meta {
namespace {

constexpr std::string_view kOnJoin = "wamp.session.on_join";
constexpr std::string_view kOnLeave = "wamp.session.on_leave";

Value describe(const Realm& realm, const Session& session) {
  const policy::PeerInfo& peer = session.peer.info();
  Value details = session.identity.to_details();
  details.update({{"session", session.id}, {"realm", realm.settings().name}});
  details["transport"] = {{"type", peer.transport},
                          {"peer", peer.address},
                          {"serializer", wamp::name_of(peer.serializer)}};
  if (const auto* hooks = realm.cluster_hooks()) details["node"] = hooks->node_of(session);
  return details;
}

bool reads_authextra(const Session& reader) {
  return !reader.rights || reader.rights->reads_authextra();
}

// Only local subscribers, because each node publishes on_join to its own.
std::vector<SessionId> readers_of_authextra(const realm::Broker& broker) {
  std::vector<SessionId> readers;
  broker.index().for_each_match(kOnJoin, [&](const realm::Subscription& subscription) {
    for (const Session* subscriber : subscription.local_subscribers()) {
      if (reads_authextra(*subscriber)) readers.push_back(subscriber->id);
    }
  });
  return readers;
}

void publish_on_join(realm::Broker& broker, PublicationId id, const Value& details,
                     const Value& lists) {
  const auto payload = wamp::OwnedPayload::from(Value::array({details}));
  const auto filter = realm::RecipientFilter::from(lists);
  realm::Publication event{
      .id = id, .topic = kOnJoin, .payload = payload.value().view(), .kind = FrameKind::meta_event};
  event.recipient_filter = &*filter;
  broker.route_locally(event);
}

std::vector<SessionId> matching_sessions(const ProcedureCall& call) {
  const bool filtered = call.has("filter_authroles");
  auto roles = call.get<std::vector<std::string>>("filter_authroles", {});
  std::ranges::sort(roles);
  std::vector<SessionId> ids;
  for (const Session* session : call.realm.sessions()) {
    if (!filtered || std::ranges::binary_search(roles, session->identity.authrole)) {
      ids.push_back(session->id);
    }
  }
  return ids;
}

void count_sessions(const ProcedureCall& call) {
  call.reply.result(matching_sessions(call).size());
}

void list_sessions(const ProcedureCall& call) { call.reply.result(matching_sessions(call)); }

void get_session(const ProcedureCall& call) {
  const auto id = call.get<SessionId>("session");
  const Session* session = call.realm.find(id);
  if (session == nullptr) return call.reply.refuse(no_such_session(id));
  Value details = describe(call.realm, *session);
  const Value& extra = realm::shared_extra(*session);
  if (!extra.is_null() && reads_authextra(call.caller)) details["authextra"] = extra;
  call.reply.result(std::move(details));
}

// Skips the caller. Sends ERROR and returns nullopt if the reason is not a valid URI.
std::optional<std::vector<SessionId>> kill_each(const ProcedureCall& call,
                                                const std::vector<Session*>& victims) {
  auto reason = call.get<std::string>("reason", "");
  if (reason.empty()) reason = realm::reason::kKilled;
  if (const auto failure = wamp::check_uri(reason, call.realm.uri_rules())) {
    call.reply.refuse({realm::error::kInvalidUri, failure->message});
    return std::nullopt;
  }
  std::vector<SessionId> killed;
  for (Session* victim : victims) {
    if (victim == &call.caller) continue;
    if (!victim->parked) killed.push_back(victim->id);
    call.realm.close(*victim, {policy::CloseRequest::Kind::goodbye, reason,
                               call.get<std::string>("message", "")});
  }
  realm::SessionLog& log = call.realm.log();
  killed.empty() ? log.debug(call.caller, "killed no session: {}", quote(reason))
                 : log.info(call.caller, "killed {} sessions: {}", killed.size(), quote(reason));
  return killed;
}

// Parked sessions come too, so that a kill ends a client that is away.
std::vector<Session*> all_victims(const ProcedureCall& call) {
  std::vector<Session*> sessions = call.realm.sessions();
  std::ranges::copy(call.realm.parked_sessions(), std::back_inserter(sessions));
  return sessions;
}

// The sessions whose identity `field` equals the call's argument `name`.
std::vector<Session*> sessions_with(const ProcedureCall& call, const char* name,
                                    std::string realm::Identity::*field) {
  const auto wanted = call.get<std::string>(name);
  std::vector<Session*> sessions = all_victims(call);
  std::erase_if(sessions,
                [&](const Session* session) { return session->identity.*field != wanted; });
  return sessions;
}

void kill_session(const ProcedureCall& call) {
  const auto id = call.get<SessionId>("session");
  Session* session = call.realm.find(id);
  if (session == nullptr) return call.reply.refuse(no_such_session(id));
  if (session == &call.caller) {
    return call.reply.refuse({realm::error::kNoSuchSession, "a session cannot kill itself"});
  }
  if (kill_each(call, {session})) call.reply.done();
}

void kill_by_authid(const ProcedureCall& call) {
  const auto killed = kill_each(call, sessions_with(call, "authid", &realm::Identity::authid));
  if (killed) call.reply.result(*killed);
}

void kill_by_authrole(const ProcedureCall& call) {
  const auto killed = kill_each(call, sessions_with(call, "authrole", &realm::Identity::authrole));
  if (killed) call.reply.result(killed->size());
}

void kill_all(const ProcedureCall& call) {
  if (const auto killed = kill_each(call, all_victims(call))) call.reply.result(killed->size());
}

}  // namespace

SessionApi::SessionApi(Realm& realm) : realm_(realm) {
  const auto filter = optional("filter_authroles", Type::texts);
  const auto session = required("session", Type::count);
  const auto victims = [](realm::Parameter which) {
    return std::vector{which, optional("reason", Type::text), optional("message", Type::text)};
  };

  realm::ProcedureTable& table = realm.procedures();
  table.add({"wamp.session.count", Scope::realm, {filter}, count_sessions});
  table.add({"wamp.session.list", Scope::realm, {filter}, list_sessions});
  table.add({"wamp.session.get", Scope::realm, {session}, get_session});
  table.add({"wamp.session.kill", Scope::realm, victims(session), kill_session});
  table.add({"wamp.session.kill_by_authid", Scope::realm, victims(required("authid", Type::text)),
             kill_by_authid});
  table.add({"wamp.session.kill_by_authrole", Scope::realm,
             victims(required("authrole", Type::text)), kill_by_authrole});
  table.add({"wamp.session.kill_all",
             Scope::realm,
             {optional("reason", Type::text), optional("message", Type::text)},
             kill_all});
  table.add_topic(kOnJoin, Scope::realm);
  table.add_topic(kOnLeave, Scope::realm);
  realm.add_observer(*this);
}

void SessionApi::on_join(Session& session) {
  realm::Broker& broker = realm_.broker();
  if (!broker.has_subscribers(kOnJoin)) return;
  Value details = describe(realm_, session);
  const Value& extra = realm::shared_extra(session);
  if (extra.is_null()) return broker.publish_meta(kOnJoin, Value::array({std::move(details)}));

  const auto id = wamp::random_id<PublicationId>();
  const Value readers = readers_of_authextra(broker);
  publish_on_join(broker, id, details, {{"exclude", readers}});
  if (readers.empty()) return;
  details["authextra"] = extra;
  publish_on_join(broker, id, details, {{"eligible", readers}});
}

void SessionApi::on_leave(Session& session) {
  realm_.broker().publish_meta(
      kOnLeave, Value::array({session.id, session.identity.authid, session.identity.authrole}));
}

realm::WampError no_such_session(SessionId id) {
  return {realm::error::kNoSuchSession, fmt::format("this realm has no session {}", number(id))};
}

}  // namespace spillway::meta
