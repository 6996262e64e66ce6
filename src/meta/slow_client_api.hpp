// The spillway.session.* procedures and topics of one realm. It belongs to the realm's thread.
#pragma once

#include <functional>
#include <spillway/slow_client.hpp>

#include "realm/realm.hpp"

namespace spillway::meta {

class SlowClientApi : private realm::Observer {
 public:
  using TellHost = std::function<void(SlowClientEvent)>;

  // `tell_host` may be empty, and must not block.
  SlowClientApi(realm::Realm& realm, TellHost tell_host);

 private:
  void on_slow(realm::Session& session, policy::Bound limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;
  void on_evicted(realm::Session& session, policy::Bound reason, std::uint64_t dropped) override;
  void tell(SlowClientEvent::Kind kind, std::string_view topic, SessionId session, Value details);

  realm::Realm& realm_;
  TellHost tell_host_;
};

}  // namespace spillway::meta
