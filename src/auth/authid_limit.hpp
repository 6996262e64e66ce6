// Counts a realm's sessions on this node by authid, for `max_connections_per_authid`. Owned by the
// realm's thread.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "realm/realm.hpp"

namespace spillway::auth {

class AuthidLimit final : private realm::Observer {
 public:
  explicit AuthidLimit(realm::Realm& realm) : realm_(realm) { realm.add_observer(*this); }

  // Why the session may not join, if its authid is at the limit.
  std::optional<realm::WampError> check(const realm::Session& session) const;
  // Call it when sessions have got other authids.
  void recount();

 private:
  void on_join(realm::Session& session) override;
  void on_leave(realm::Session& session) override;

  realm::Realm& realm_;
  std::unordered_map<std::string, std::size_t> counts_;
};

}  // namespace spillway::auth
