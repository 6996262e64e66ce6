#include "auth/tokens/token_expiry.hpp"

namespace spillway::auth {
namespace {

// Many tokens can expire in the same second.
constexpr int kExpiriesPerTurn = 128;

}  // namespace

void ask_for_new_token(realm::Realm& realm, realm::Session& session) {
  realm.close(session, {.reason = std::string(realm::reason::kTokenExpired),
                        .message = "log in again with a new token",
                        .parks = true,
                        .omits_message = true});
}

void TokenExpiry::set(SessionId session, Duration lifetime) {
  remove(session);
  by_session_.emplace(session, deadlines_.emplace(realm_.timers().now() + lifetime, session));
  timer_.start_at(deadlines_.begin()->first);
}

void TokenExpiry::remove(SessionId session) {
  if (const auto node = by_session_.extract(session)) deadlines_.erase(node.mapped());
}

void TokenExpiry::close_expired() {
  const Instant now = realm_.timers().now();
  for (int left = kExpiriesPerTurn; !deadlines_.empty(); --left) {
    const auto [deadline, id] = *deadlines_.begin();
    if (deadline > now) return timer_.start_at(deadline);
    if (left == 0) return timer_.start({});
    remove(id);
    realm::Session* session = realm_.find(id);
    if (session == nullptr) session = realm_.find_establishing(id);
    if (session != nullptr) ask_for_new_token(realm_, *session);
  }
}

}  // namespace spillway::auth
