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
inline constexpr std::string_view kNotSubscribed = "spillway.error.not_subscribed";
inline constexpr std::string_view kOfferExpired = "spillway.error.offer_expired";

// Why an ownership ends. An owner is not told of what it asked for.
enum class Ending : std::uint8_t {
  unwanted,
  heartbeat,
  rebalance,
  drain,
  deleted,
  shutdown,
  not_authorized,
  given_up,
};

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
  void tell_subscribers(const Topic& topic);

  Broker& broker_;
};

}  // namespace spillway::realm::listen
