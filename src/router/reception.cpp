#include "router/reception.hpp"

#include "policy/log.hpp"
#include "realm/welcome.hpp"
#include "router/link.hpp"

namespace spillway::router {

using realm::Refusal;
using transports::Arrival;

void Reception::serve(Realms realms) {
  const std::scoped_lock lock(realms_mutex_);
  realms_ = std::move(realms);
}

Realms Reception::realms() {
  const std::scoped_lock lock(realms_mutex_);
  return realms_;
}

void Reception::admit(std::unique_ptr<Arrival> arrival, wamp::Decoder& decoder) {
  const auto destination = [&]() -> Expected<HostedRealm*, Refusal> {
    const auto message = decoder.decode(arrival->info().serializer, arrival->first_message());
    if (!message) return Refusal{realm::error::kProtocolViolation, message.error().message};
    const auto* hello = std::get_if<wamp::Hello>(&*message);
    if (hello == nullptr) return realm::expected_hello(*message);
    return find_realm(hello->realm);
  }();
  place(std::move(arrival), destination, std::nullopt);
}

bool Reception::admit(std::unique_ptr<Arrival> arrival, std::string_view realm_name,
                      const std::optional<SlowClientPolicy>& host_policy) {
  return place(std::move(arrival), find_realm(realm_name), host_policy);
}

bool Reception::place(std::unique_ptr<Arrival> arrival,
                      const Expected<HostedRealm*, Refusal>& destination,
                      const std::optional<SlowClientPolicy>& host_policy) {
  Census::Ticket ticket = census_.enter();
  if (!ticket) return false;

  // A refused connection needs a thread for its ABORT, and any realm's will do.
  HostedRealm& hosted = destination ? **destination : any_realm();
  struct Transfer {
    Placement placement;
    std::unique_ptr<Arrival> arrival;
  };
  Worker& worker = choose_worker(hosted);
  const auto transfer = std::make_shared<Transfer>(
      Transfer{{hosted, worker, std::move(ticket), host_policy}, std::move(arrival)});
  if (!destination) {
    transfer->placement.refusal = destination.error();
    spdlog::info("refused {}: {}", transfer->arrival->info().address, destination.error().message);
  }
  worker.loop().post([&worker, transfer] {
    worker.adopt(std::make_unique<Link>(std::move(transfer->placement),
                                        transfer->arrival->attach(worker.loop())));
  });
  return true;
}

Expected<HostedRealm*, Refusal> Reception::find_realm(std::string_view name) {
  const std::scoped_lock lock(realms_mutex_);
  if (const auto found = realms_.find(name); found != realms_.end()) return found->second;
  if (const auto failure = wamp::check_uri(name, {})) {
    return Refusal{realm::error::kInvalidUri, failure->message};
  }
  return realm::no_such_realm(name);
}

HostedRealm& Reception::any_realm() {
  const std::scoped_lock lock(realms_mutex_);
  return *realms_.begin()->second;
}

// A small realm's connections stay on its thread, where nothing has to be handed off.
Worker& Reception::choose_worker(HostedRealm& hosted) {
  Worker& worker = hosted.links_at_home < spread_after_
                       ? hosted.home
                       : *crew_.workers[++spread_count_ % crew_.workers.size()];
  ++(&worker == &hosted.home ? hosted.links_at_home : hosted.links_away);
  return worker;
}

}  // namespace spillway::router
