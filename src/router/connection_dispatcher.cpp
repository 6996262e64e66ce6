#include "router/connection_dispatcher.hpp"

#include "realm/welcome.hpp"
#include "router/client_connection.hpp"

namespace spillway::router {

using realm::WampError;
using transports::PendingConnection;

void ConnectionDispatcher::set_realms(Realms realms) {
  const std::scoped_lock lock(realms_mutex_);
  realms_ = std::move(realms);
}

Realms ConnectionDispatcher::realms() {
  const std::scoped_lock lock(realms_mutex_);
  return realms_;
}

bool ConnectionDispatcher::dispatch(std::unique_ptr<PendingConnection> pending,
                                    std::string_view realm_name,
                                    const std::optional<SlowClientPolicy>& host_policy) {
  ConnectionTracker::Guard guard = tracker_.enter();
  if (!guard) return false;
  assign_worker(std::move(pending), find_realm(realm_name), std::move(guard), host_policy, {});
  return true;
}

void ConnectionDispatcher::assign_worker(std::shared_ptr<PendingConnection> pending,
                                         const Destination& destination,
                                         ConnectionTracker::Guard guard,
                                         const std::optional<SlowClientPolicy>& host_policy,
                                         Task on_handled) {
  // A refused connection still needs a thread to send its ABORT.
  Worker& owner = owner_of(destination);
  Worker& worker = destination ? choose_worker(**destination) : owner;
  worker.loop().post([this, &owner, &worker, destination, host_policy, guard = std::move(guard),
                      pending = std::move(pending), on_handled = std::move(on_handled)] {
    worker
        .adopt(std::make_unique<ClientConnection>(*this, worker, guard,
                                                  pending->attach(worker.loop())))
        .open_session(destination, host_policy);
    // The transport has just posted the delivery of its first message.
    if (on_handled) {
      worker.loop().post([&owner, &worker, on_handled] { worker.hand_off(owner, on_handled); });
    }
  });
}

Destination ConnectionDispatcher::find_realm(std::string_view name) {
  const std::scoped_lock lock(realms_mutex_);
  if (const auto found = realms_.find(name); found != realms_.end()) return found->second;
  if (name.empty()) {
    if (realms_.size() == 1) return realms_.begin()->second;
    return WampError{realm::error::kNoSuchRealm,
                     "HELLO must name a realm, since this router has several"};
  }
  if (const auto failure = wamp::check_uri(name, {})) {
    return WampError{realm::error::kInvalidUri, failure->message};
  }
  return realm::no_such_realm(name);
}

// A small realm's connections stay on the realm's thread, which avoids hand-offs.
Worker& ConnectionDispatcher::choose_worker(HostedRealm& hosted) {
  Worker& worker = hosted.sessions_on_owner < spread_after_
                       ? hosted.owner
                       : *pool_.workers[++spread_count_ % pool_.workers.size()];
  ++hosted.session_count(worker);
  return worker;
}

}  // namespace spillway::router
