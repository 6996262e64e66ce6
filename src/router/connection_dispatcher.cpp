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

void ConnectionDispatcher::dispatch(std::unique_ptr<PendingConnection> pending, Worker& worker) {
  const auto destination = [&]() -> Destination {
    const auto message = worker.decoder().decode(pending->info.serializer, pending->first_message);
    if (!message) return WampError{realm::error::kProtocolViolation, message.error().message};
    const auto* hello = std::get_if<wamp::Hello>(&*message);
    if (hello == nullptr) return realm::expected_hello(*message);
    return find_realm(hello->realm);
  }();
  if (assign_worker(pending, destination, std::nullopt)) return;
  // The router began to stop during the handshake. A close frame is sent at once.
  pending->attach(worker.loop())->close(nullptr, transports::CloseReason::restart, {});
}

bool ConnectionDispatcher::dispatch(std::unique_ptr<PendingConnection> pending,
                                    std::string_view realm_name,
                                    const std::optional<SlowClientPolicy>& host_policy) {
  return assign_worker(pending, find_realm(realm_name), host_policy);
}

bool ConnectionDispatcher::assign_worker(std::unique_ptr<PendingConnection>& pending,
                                         const Destination& destination,
                                         const std::optional<SlowClientPolicy>& host_policy) {
  const ConnectionTracker::Guard guard = tracker_.enter();
  if (!guard) return false;

  // A refused connection still needs a thread to send its ABORT.
  Worker& worker = destination ? choose_worker(**destination) : *pool_.workers.front();
  worker.loop().post([this, &worker, guard, destination, host_policy,
                      shared = std::shared_ptr(std::move(pending))] {
    worker
        .adopt(
            std::make_unique<ClientConnection>(*this, worker, guard, shared->attach(worker.loop())))
        .open_session(destination, host_policy);
  });
  return true;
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
