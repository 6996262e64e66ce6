// Builds and publishes the spillway.listen.* events. Owned by the realm's thread.
#pragma once

#include <string_view>

#include "listen/state.hpp"
#include "realm/pubsub/broker.hpp"

namespace spillway::listen {

inline constexpr std::string_view kOnOffer = "spillway.listen.on_offer";
inline constexpr std::string_view kOnRevoke = "spillway.listen.on_revoke";
inline constexpr std::string_view kOnProvider = "spillway.listen.on_provider";
inline constexpr std::string_view kOnOwner = "spillway.listen.on_owner";

inline constexpr std::string_view kNotOwner = "spillway.error.not_owner";
inline constexpr std::string_view kOfferExpired = "spillway.error.offer_expired";

// The arguments of on_revoke, on_owner and on_provider.
Value revoke_event_args(ListenerId listener, std::string_view topic, EndReason why);
// `owner` is zero if the ownership with that epoch has ended.
Value owner_event_args(std::string_view topic, std::string_view group, SessionId owner,
                       Epoch epoch);
Value provider_event_args(std::string_view topic, bool provided, bool deleted);

// Sends on_provider to the subscription's local subscribers. `status` comes from
// provider_event_args().
void notify_subscribers(realm::Broker& broker, const realm::Subscription& subscription,
                        const Value& status);

class ListenEvents {
 public:
  explicit ListenEvents(realm::Broker& broker) : broker_(broker) {}

  void offer(const Assignment& assignment, const Offer& offer);
  void revoke(const ProviderListener& listener, const Topic& topic, EndReason why);
  // Publishes on_owner, and also on_provider if the topic's `provided` status has changed.
  void owner_changed(Assignment& assignment);
  void send_initial_status(realm::Session& subscriber, const Topic& topic);
  void deleted(Topic& topic);

 private:
  void publish_status(const Topic& topic);

  realm::Broker& broker_;
};

}  // namespace spillway::listen
