#include "meta/session_api.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "wamp/serializer.hpp"

namespace spillway::meta {
namespace {

using realm::optional;
using realm::ProcedureCall;
using realm::Realm;
using realm::required;
using realm::Scope;
using realm::Session;
using Type = realm::Parameter::Type;

constexpr std::string_view kOnJoin = "wamp.session.on_join";
constexpr std::string_view kOnLeave = "wamp.session.on_leave";

Value describe(const Session& session) {
  const policy::PeerInfo& peer = session.peer.info();
  return {{"session", session.id},
          {"authid", session.identity.authid},
          {"authrole", session.identity.authrole},
          {"authmethod", session.identity.authmethod},
          {"authprovider", session.identity.authprovider},
          {"transport",
           {{"type", peer.transport},
            {"peer", peer.address},
            {"serializer", wamp::name_of(peer.serializer)}}}};
}

std::vector<SessionId> matching_sessions(Realm& realm, const ProcedureCall& call) {
  const bool filtered = call.has("filter_authroles");
  auto roles = call.get<std::vector<std::string>>("filter_authroles", {});
  std::ranges::sort(roles);
  std::vector<SessionId> ids;
  for (const Session* session : realm.sessions()) {
    if (!filtered || std::ranges::binary_search(roles, session->identity.authrole)) {
      ids.push_back(session->id);
    }
  }
  return ids;
}

void count(Realm& realm, const ProcedureCall& call) {
  call.reply.result(matching_sessions(realm, call).size());
}

void list(Realm& realm, const ProcedureCall& call) {
  call.reply.result(matching_sessions(realm, call));
}

void get(Realm& realm, const ProcedureCall& call) {
  const auto id = call.get<SessionId>("session");
  const Session* session = realm.find(id);
  if (session == nullptr) return call.reply.refuse(no_such_session(id));
  call.reply.result(describe(*session));
}

void kill(Realm& realm, const ProcedureCall& call) {
  const auto id = call.get<SessionId>("session");
  Session* session = realm.find(id);
  if (session == nullptr) return call.reply.refuse(no_such_session(id));
  if (session == &call.caller) {
    return call.reply.refuse({realm::error::kNoSuchSession, "a session cannot kill itself"});
  }
  auto reason = call.get("reason", std::string(realm::reason::kKilled));
  if (const auto failure = wamp::check_uri(reason, realm.uri_rules())) {
    return call.reply.refuse({realm::error::kInvalidUri, failure->message});
  }
  spdlog::info("realm {}: session {} killed session {}: {}", realm.settings().name,
               number(call.caller.id), number(id), quote(reason));
  realm.close(*session, {policy::Farewell::Kind::goodbye, std::move(reason),
                         call.get<std::string>("message", "")});
  call.reply.done();
}

}  // namespace

SessionApi::SessionApi(Realm& realm) : realm_(realm) {
  const auto in_realm = [&](auto handler) { return std::bind_front(handler, std::ref(realm)); };
  const auto filter = optional("filter_authroles", Type::texts);
  const auto session = required("session", Type::count);

  realm::ProcedureTable& table = realm.procedures();
  table.add({"wamp.session.count", Scope::realm, {filter}, in_realm(count)});
  table.add({"wamp.session.list", Scope::realm, {filter}, in_realm(list)});
  table.add({"wamp.session.get", Scope::realm, {session}, in_realm(get)});
  table.add({"wamp.session.kill",
             Scope::realm,
             {session, optional("reason", Type::text), optional("message", Type::text)},
             in_realm(kill)});
  table.add_topic(kOnJoin, Scope::realm);
  table.add_topic(kOnLeave, Scope::realm);
  realm.add_observer(*this);
}

void SessionApi::on_join(Session& session) {
  realm_.broker().announce(kOnJoin, Value::array({describe(session)}));
}

void SessionApi::on_leave(Session& session) {
  realm_.broker().announce(
      kOnLeave, Value::array({session.id, session.identity.authid, session.identity.authrole}));
}

realm::Refusal no_such_session(SessionId id) {
  return {realm::error::kNoSuchSession, fmt::format("this realm has no session {}", number(id))};
}

}  // namespace spillway::meta
