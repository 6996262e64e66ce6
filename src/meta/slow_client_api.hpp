// The spillway.session.* procedures and topics of one realm. Owned by the realm's thread.
#pragma once

#include <functional>
#include <spillway/slow_client.hpp>

#include "realm/realm.hpp"

namespace spillway::meta {

class SlowClientApi : private realm::Observer {
 public:
  using NotifyHost = std::function<void(SlowClientEvent)>;

  // `notify_host` may be empty, and must not block.
  SlowClientApi(realm::Realm& realm, NotifyHost notify_host);

 private:
  void on_slow(realm::Session& session, policy::LimitKind limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;
  void on_evicted(realm::Session& session, policy::LimitKind reason,
                  std::uint64_t dropped) override;
  void notify(SlowClientEvent::Kind kind, std::string_view topic, SessionId session, Value details);

  realm::Realm& realm_;
  NotifyHost notify_host_;
};

}  // namespace spillway::meta
