#include "auth/authid_limit.hpp"

#include "base/log.hpp"

namespace spillway::auth {
namespace {

// The embedding program is not limited, and a session that is named by its id needs no count.
bool counts_for_authid(const realm::Session& session) {
  return !session.remote && session.peer.info().transport != "inprocess" &&
         session.identity.authid != std::to_string(number(session.id));
}

}  // namespace

std::optional<realm::WampError> AuthidLimit::check(const realm::Session& session) const {
  const std::size_t limit = realm_.limits().max_connections_per_authid;
  const auto found = counts_.find(session.identity.authid);
  if (found == counts_.end() || found->second < limit || !counts_for_authid(session)) {
    return std::nullopt;
  }
  return realm::WampError{realm::error::kLimitExceeded,
                          fmt::format("{} is at its limit of {} sessions: see "
                                      "max_connections_per_authid",
                                      quote(session.identity.authid), limit)};
}

void AuthidLimit::recount() {
  counts_.clear();
  for (realm::Session* session : realm_.sessions()) on_join(*session);
}

void AuthidLimit::on_join(realm::Session& session) {
  if (counts_for_authid(session)) ++counts_[session.identity.authid];
}

void AuthidLimit::on_leave(realm::Session& session) {
  const auto found = counts_.find(session.identity.authid);
  if (found != counts_.end() && counts_for_authid(session) && --found->second == 0) {
    counts_.erase(found);
  }
}

}  // namespace spillway::auth
