// Each message's name and fields in wire order: the one table that decoding and encoding follow.
#pragma once

#include <algorithm>
#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "wamp/messages/messages.hpp"

namespace spillway::wamp {

template <class M, class T>
struct Field {
  constexpr Field(std::string_view label, T M::*pointer) : name(label), member(pointer) {}

  std::string_view name;
  T M::*member;
};

// The fields between the message's type and its payload.
template <class... Fields>
struct Layout {
  static constexpr std::size_t kSize = sizeof...(Fields);

  constexpr explicit Layout(std::string_view label, Fields... list)
      : name(label), field_names{list.name...}, fields(list...) {}

  // Calls `visit` with each field of `message`, until one call returns false.
  template <class M, class Visit>
  constexpr bool all_of(M& message, Visit visit) const {
    return std::apply([&](auto... field) { return (visit(message.*field.member) && ...); }, fields);
  }

  std::string_view name;
  std::array<std::string_view, kSize> field_names;
  std::tuple<Fields...> fields;
};

template <class M>
concept HasPayload = requires(M message) {
  message.payload;
};

// These may be revocations: their request may be 0, and their details are optional.
template <class M>
concept Revocable = std::is_same_v<M, Unsubscribed> || std::is_same_v<M, Unregistered>;

// In the order of Message's alternatives.
inline constexpr std::tuple kLayouts{
    Layout("HELLO", Field("Realm", &Hello::realm), Field("Details", &Hello::details)),
    Layout("WELCOME", Field("Session", &Welcome::session), Field("Details", &Welcome::details)),
    Layout("ABORT", Field("Details", &Abort::details), Field("Reason", &Abort::reason)),
    Layout("CHALLENGE", Field("AuthMethod", &Challenge::method), Field("Extra", &Challenge::extra)),
    Layout("AUTHENTICATE", Field("Signature", &Authenticate::signature),
           Field("Extra", &Authenticate::extra)),
    Layout("GOODBYE", Field("Details", &Goodbye::details), Field("Reason", &Goodbye::reason)),
    Layout("ERROR", Field("RequestType", &Error::request_type), Field("Request", &Error::request),
           Field("Details", &Error::details), Field("Error", &Error::error)),
    Layout("PUBLISH", Field("Request", &Publish::request), Field("Options", &Publish::options),
           Field("Topic", &Publish::topic)),
    Layout("PUBLISHED", Field("Request", &Published::request),
           Field("Publication", &Published::publication)),
    Layout("SUBSCRIBE", Field("Request", &Subscribe::request),
           Field("Options", &Subscribe::options), Field("Topic", &Subscribe::topic)),
    Layout("SUBSCRIBED", Field("Request", &Subscribed::request),
           Field("Subscription", &Subscribed::subscription)),
    Layout("UNSUBSCRIBE", Field("Request", &Unsubscribe::request),
           Field("Subscription", &Unsubscribe::subscription)),
    Layout("UNSUBSCRIBED", Field("Request", &Unsubscribed::request),
           Field("Details", &Unsubscribed::details)),
    Layout("EVENT", Field("Subscription", &Event::subscription),
           Field("Publication", &Event::publication), Field("Details", &Event::details)),
    Layout("CALL", Field("Request", &Call::request), Field("Options", &Call::options),
           Field("Procedure", &Call::procedure)),
    Layout("CANCEL", Field("Request", &Cancel::request), Field("Options", &Cancel::options)),
    Layout("RESULT", Field("Request", &Result::request), Field("Details", &Result::details)),
    Layout("REGISTER", Field("Request", &Register::request), Field("Options", &Register::options),
           Field("Procedure", &Register::procedure)),
    Layout("REGISTERED", Field("Request", &Registered::request),
           Field("Registration", &Registered::registration)),
    Layout("UNREGISTER", Field("Request", &Unregister::request),
           Field("Registration", &Unregister::registration)),
    Layout("UNREGISTERED", Field("Request", &Unregistered::request),
           Field("Details", &Unregistered::details)),
    Layout("INVOCATION", Field("Request", &Invocation::request),
           Field("Registration", &Invocation::registration),
           Field("Details", &Invocation::details)),
    Layout("INTERRUPT", Field("Request", &Interrupt::request),
           Field("Options", &Interrupt::options)),
    Layout("YIELD", Field("Request", &Yield::request), Field("Options", &Yield::options)),
    Layout("an unreadable request", Field("Type", &Unreadable::type),
           Field("Request", &Unreadable::request), Field("Options", &Unreadable::options),
           Field("Cause", &Unreadable::cause)),
};

template <class M>
inline constexpr auto kLayout = std::get<boost::mp11::mp_find<Message, M>::value>(kLayouts);

// Builds a table, indexed by message type, of `entry(std::type_identity<M>)` for each message M.
template <class Entry>
constexpr auto table_by_type(Entry entry) {
  return [&]<class... Ms>(std::type_identity<std::variant<Ms...>>) {
    constexpr std::size_t kSize = std::max({static_cast<std::size_t>(Ms::kType)...}) + 1;
    std::array<decltype(entry(std::type_identity<Hello>{})), kSize> table{};
    ((table[static_cast<std::size_t>(Ms::kType)] = entry(std::type_identity<Ms>{})), ...);
    return table;
  }(std::type_identity<Message>{});
}

}  // namespace spillway::wamp
