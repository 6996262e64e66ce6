#include "router/listener_host.hpp"

#include "bridge/http_transport.hpp"
#include "realm/welcome.hpp"
#include "router/close_message.hpp"

namespace spillway::router {

using transports::PendingConnection;

namespace {

void admit_in_cluster(ConnectionDispatcher& dispatcher, const bridge::VerifiedSignature& signature,
                      const bridge::OnClusterVerdict& callback) {
  const Destination destination = dispatcher.find_realm(signature.realm);
  if (!destination) return callback(Failure{destination.error().message});
  HostedRealm& hosted = **destination;
  hosted.owner.loop().post([&hosted, signature, callback] {
    for (const auto& feature : hosted.features) {
      feature->admit_signature(signature.authid, signature.digest, callback);
    }
  });
}

}  // namespace

ListenerHost::ListenerHost(const Dependencies& dependencies,
                           const std::vector<transports::ListenerSettings>& settings)
    : tracker_(dependencies.tracker),
      dispatcher_(dependencies.dispatcher),
      group_(dependencies.loop, dependencies.limits, dependencies.connections,
             dependencies.login_budget),
      decoder_(dependencies.limits.max_nesting),
      routes_({group_, dispatcher_, dependencies.storage, dependencies.input_budget}),
      bridge_(dependencies.limits),
      evictions_(dependencies.loop.timers(), 10) {
  if (dependencies.is_clustered) {
    bridge_.admit_in_cluster = std::bind_front(admit_in_cluster, std::ref(dispatcher_));
  }
  for (const transports::ListenerSettings& listener : settings) {
    listeners_.push_back(std::make_unique<transports::Listener>(
        group_, listener, std::bind_front(&ListenerHost::on_connection, this),
        std::bind_front(&HttpRoutes::handle_request, &routes_),
        std::bind_front(&ListenerHost::on_bridge_request, this)));
  }
}

std::vector<std::string> ListenerHost::urls() const {
  std::vector<std::string> urls;
  urls.reserve(listeners_.size());
  for (const auto& listener : listeners_) urls.push_back(to_string(listener->url()));
  return urls;
}

void ListenerHost::reconfigure(const std::vector<const transports::ListenerSettings*>& settings) {
  for (std::size_t index = 0; index < settings.size(); ++index) {
    if (settings[index] != nullptr) listeners_[index]->reconfigure(*settings[index]);
  }
}

void ListenerHost::drain() {
  routes_.drain();
  for (auto& listener : listeners_) {
    if (!listener->drain()) listener.reset();
  }
}

Destination ListenerHost::destination_of(const PendingConnection& pending) {
  if (pending.realm) {
    Destination destination = dispatcher_.find_realm(*pending.realm);
    if (destination || !pending.realm->empty()) return destination;
    return realm::WampError{realm::error::kNoSuchRealm,
                            "this router has several realms: name one with ?realm=NAME"};
  }
  const auto message = decoder_.decode(pending.info.serializer, pending.first_message);
  if (!message) return realm::WampError{realm::error::kProtocolViolation, message.error().message};
  const auto* hello = std::get_if<wamp::Hello>(&*message);
  if (hello == nullptr) return realm::expected_hello(*message);
  return dispatcher_.find_realm(hello->realm);
}

void ListenerHost::on_connection(const std::shared_ptr<PendingConnection>& pending,
                                 std::size_t bytes) {
  const ConnectionTracker::Guard guard = tracker_.enter();
  if (!guard) {
    // The router began to stop during the handshake. A close frame is sent at once.
    return pending->attach(group_.loop)->close(nullptr, transports::CloseReason::restart, {});
  }
  const auto decode = [this, pending, bytes, guard](const Task& on_handled) {
    send_to_owner(pending, bytes, guard);
    group_.loop.post(on_handled);
  };
  to_decode_.add(bytes, decode, [this, pending] { evict(*pending); });
}

void ListenerHost::on_bridge_request(transports::HttpSocket socket) {
  const std::size_t bytes = socket.input.size();
  on_connection(bridge::make_pending_connection(bridge_, std::move(socket)), bytes);
}

void ListenerHost::send_to_owner(const std::shared_ptr<PendingConnection>& pending,
                                 std::size_t bytes, const ConnectionTracker::Guard& guard) {
  const Destination destination = destination_of(*pending);
  const auto send = [this, pending, destination, guard](const Task& on_handled) {
    dispatcher_.dispatch(pending, destination, guard,
                         [&loop = group_.loop, on_handled] { loop.post(on_handled); });
  };
  ArrivalQueue& queue =
      to_route_.try_emplace(&dispatcher_.owner_of(destination), group_.memory).first->second;
  queue.add(bytes, send, [this, pending] { evict(*pending); });
}

void ListenerHost::evict(PendingConnection& pending) {
  const std::string cause = group_.memory.budget.refusal();
  evictions_.warn(fmt::format("refused {}: {}", pending.info.address, cause));
  const auto transport = pending.attach(group_.loop);
  // As for an eviction during the handshake, so that a WebSocket client reconnects by itself.
  if (pending.info.transport == "websocket") {
    return transport->close(nullptr, transports::CloseReason::try_again_later, cause);
  }
  close_with(*transport,
             {policy::CloseRequest::Kind::abort, std::string(realm::error::kUnavailable), cause});
}

}  // namespace spillway::router
