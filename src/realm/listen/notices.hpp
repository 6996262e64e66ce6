// The events of provider listen, as they go on the wire. It belongs to the realm's thread.
#pragma once

#include <string_view>

#include "realm/broker.hpp"
#include "realm/listen/state.hpp"

namespace spillway::realm::listen {

inline constexpr std::string_view kOnOffer = "spillway.listen.on_offer";
inline constexpr std::string_view kOnRevoke = "spillway.listen.on_revoke";
inline constexpr std::string_view kOnProvider = "spillway.listen.on_provider";
inline constexpr std::string_view kOnOwner = "spillway.listen.on_owner";

inline constexpr std::string_view kNotOwner = "spillway.error.not_owner";
inline constexpr std::string_view kOfferExpired = "spillway.error.offer_expired";

// The arguments of three of those events.
Value revocation(ListenerId listener, std::string_view topic, Ending why);
// `owner` is none where the ownership of that epoch has ended.
Value change_of_owner(std::string_view topic, std::string_view group, SessionId owner, Epoch epoch);
Value provider_status(std::string_view topic, bool provided, bool deleted);

// Sends a provider_status() to those of the subscribers that are on this node.
void tell_subscribers(Broker& broker, const Subscription& subscription, const Value& status);

class Notices {
 public:
  explicit Notices(Broker& broker) : broker_(broker) {}

  void offer(const Seat& seat, const Offer& offer);
  void revoke(const Listener& listener, const Topic& topic, Ending why);
  // Tells admins, and the subscribers too if the topic has become provided or ceased to be.
  void owner_changed(Seat& seat);
  void greet(Session& subscriber, const Topic& topic);
  void deleted(Topic& topic);

 private:
  void tell_status(const Topic& topic);

  Broker& broker_;
};

}  // namespace spillway::realm::listen
