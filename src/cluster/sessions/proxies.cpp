#include "cluster/sessions/proxies.hpp"

namespace spillway::cluster {
namespace {

// PeerInfo takes a literal.
std::string_view transport_named(std::string_view name) {
  for (const std::string_view known : {"websocket", "rawsocket", "inprocess"}) {
    if (name == known) return known;
  }
  return "other";
}

}  // namespace

Proxy::Proxy(const Profile& profile, Route& route)
    : SilentPeer({transport_named(profile.transport), profile.address, profile.serializer,
                  profile.max_message}),
      session_(profile.session),
      member_(profile.member),
      route_(route) {}

realm::Session* Proxies::add(const Profile& profile) {
  auto proxy = std::make_unique<Proxy>(profile, route_);
  realm::Session* session =
      realm_.admit_remote(profile.session, *proxy, profile.identity, profile.features);
  if (session != nullptr) proxies_.emplace(profile.session, std::move(proxy));
  return session;
}

void Proxies::remove(SessionId id) {
  if (const auto proxy = proxies_.extract(id)) realm_.lose(id);
}

realm::Session* Proxies::find(SessionId id) const {
  return proxies_.contains(id) ? realm_.find(id) : nullptr;
}

std::vector<realm::Session*> Proxies::of(MemberId member) const {
  std::vector<realm::Session*> sessions;
  for (const auto& [id, proxy] : proxies_) {
    if (proxy->member() == member) sessions.push_back(realm_.find(id));
  }
  return sessions;
}

}  // namespace spillway::cluster
