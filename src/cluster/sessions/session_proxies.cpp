#include "cluster/sessions/session_proxies.hpp"

#include "cluster/wire.hpp"

namespace spillway::cluster {
namespace {

// PeerInfo keeps only a view, so the name must be a literal.
std::string_view transport_named(std::string_view name) {
  if (name == realm::kParkedTransport) return realm::kParkedTransport;
  for (const std::string_view known : {"websocket", "rawsocket", "inprocess", "http"}) {
    if (name == known) return known;
  }
  return "other";
}

}  // namespace

SessionProxy::SessionProxy(const SessionRecord& session_record, Route& route)
    : NullPeer({transport_named(session_record.transport), session_record.address,
                session_record.serializer, session_record.max_message}),
      session_(session_record.session),
      member_(session_record.member),
      route_(route) {}

realm::Session* SessionProxies::add(const SessionRecord& session_record) {
  auto proxy = std::make_unique<SessionProxy>(session_record, route_);
  realm::Session* session = realm_.admit_remote(
      session_record.session, *proxy, session_record.present_identity(), session_record.features,
      wire::unpack(session_record.authextra), wire::unpack(session_record.claims));
  if (session != nullptr) proxies_.emplace(session_record.session, std::move(proxy));
  return session;
}

void SessionProxies::remove(SessionId id) {
  if (const auto proxy = proxies_.extract(id)) realm_.on_disconnect(id);
}

realm::Session* SessionProxies::find(SessionId id) const {
  return proxies_.contains(id) ? realm_.find(id) : nullptr;
}

std::vector<realm::Session*> SessionProxies::of(MemberId member) const {
  std::vector<realm::Session*> sessions;
  for (const auto& [id, proxy] : proxies_) {
    if (proxy->member() == member) sessions.push_back(realm_.find(id));
  }
  return sessions;
}

}  // namespace spillway::cluster
