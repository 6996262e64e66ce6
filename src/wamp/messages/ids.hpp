// WAMP's ids, as distinct types. Valid ones lie in [1, 2^53]; zero stands for "none", except
// in a client's request, since some clients count from it.
#pragma once

#include <cstdint>
#include <type_traits>

namespace spillway {

enum class SessionId : std::uint64_t {};
enum class RequestId : std::uint64_t {};
enum class SubscriptionId : std::uint64_t {};
enum class PublicationId : std::uint64_t {};
enum class RegistrationId : std::uint64_t {};

inline constexpr std::uint64_t kMaxId = std::uint64_t{1} << 53;

template <class Id>
constexpr std::uint64_t number(Id id) {
  static_assert(std::is_enum_v<Id>);
  return static_cast<std::uint64_t>(id);
}

// The id after `id`, wrapping to 1 as the specification asks.
template <class Id>
constexpr Id next_id(Id id) {
  return Id{number(id) % kMaxId + 1};
}

}  // namespace spillway
