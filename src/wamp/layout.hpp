// Each message's name and fields in wire order: the one table that decoding and encoding follow.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "wamp/messages.hpp"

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

template <class M>
inline constexpr auto kLayout = nullptr;

template <>
inline constexpr auto kLayout<Hello> = Layout("HELLO", Field("Realm", &Hello::realm),
                                              Field("Details", &Hello::details));
template <>
inline constexpr auto kLayout<Welcome> = Layout("WELCOME", Field("Session", &Welcome::session),
                                                Field("Details", &Welcome::details));
template <>
inline constexpr auto kLayout<Abort> = Layout("ABORT", Field("Details", &Abort::details),
                                              Field("Reason", &Abort::reason));
template <>
inline constexpr auto kLayout<Challenge> = Layout("CHALLENGE",
                                                  Field("AuthMethod", &Challenge::method),
                                                  Field("Extra", &Challenge::extra));
template <>
inline constexpr auto kLayout<Authenticate> = Layout("AUTHENTICATE",
                                                     Field("Signature", &Authenticate::signature),
                                                     Field("Extra", &Authenticate::extra));
template <>
inline constexpr auto kLayout<Goodbye> = Layout("GOODBYE", Field("Details", &Goodbye::details),
                                                Field("Reason", &Goodbye::reason));
template <>
inline constexpr auto kLayout<Error> = Layout("ERROR", Field("RequestType", &Error::request_type),
                                              Field("Request", &Error::request),
                                              Field("Details", &Error::details),
                                              Field("Error", &Error::error));
template <>
inline constexpr auto kLayout<Publish> = Layout("PUBLISH", Field("Request", &Publish::request),
                                                Field("Options", &Publish::options),
                                                Field("Topic", &Publish::topic));
template <>
inline constexpr auto kLayout<Published> = Layout("PUBLISHED",
                                                  Field("Request", &Published::request),
                                                  Field("Publication", &Published::publication));
template <>
inline constexpr auto kLayout<Subscribe> = Layout("SUBSCRIBE",
                                                  Field("Request", &Subscribe::request),
                                                  Field("Options", &Subscribe::options),
                                                  Field("Topic", &Subscribe::topic));
template <>
inline constexpr auto kLayout<Subscribed> = Layout("SUBSCRIBED",
                                                   Field("Request", &Subscribed::request),
                                                   Field("Subscription",
                                                         &Subscribed::subscription));
template <>
inline constexpr auto kLayout<Unsubscribe> = Layout("UNSUBSCRIBE",
                                                    Field("Request", &Unsubscribe::request),
                                                    Field("Subscription",
                                                          &Unsubscribe::subscription));
template <>
inline constexpr auto kLayout<Unsubscribed> = Layout("UNSUBSCRIBED",
                                                     Field("Request", &Unsubscribed::request),
                                                     Field("Details", &Unsubscribed::details));
template <>
inline constexpr auto kLayout<Event> = Layout("EVENT", Field("Subscription", &Event::subscription),
                                              Field("Publication", &Event::publication),
                                              Field("Details", &Event::details));
template <>
inline constexpr auto kLayout<Call> = Layout("CALL", Field("Request", &Call::request),
                                             Field("Options", &Call::options),
                                             Field("Procedure", &Call::procedure));
template <>
inline constexpr auto kLayout<Cancel> = Layout("CANCEL", Field("Request", &Cancel::request),
                                               Field("Options", &Cancel::options));
template <>
inline constexpr auto kLayout<Result> = Layout("RESULT", Field("Request", &Result::request),
                                               Field("Details", &Result::details));
template <>
inline constexpr auto kLayout<Register> = Layout("REGISTER", Field("Request", &Register::request),
                                                 Field("Options", &Register::options),
                                                 Field("Procedure", &Register::procedure));
template <>
inline constexpr auto kLayout<Registered> = Layout("REGISTERED",
                                                   Field("Request", &Registered::request),
                                                   Field("Registration",
                                                         &Registered::registration));
template <>
inline constexpr auto kLayout<Unregister> = Layout("UNREGISTER",
                                                   Field("Request", &Unregister::request),
                                                   Field("Registration",
                                                         &Unregister::registration));
template <>
inline constexpr auto kLayout<Unregistered> = Layout("UNREGISTERED",
                                                     Field("Request", &Unregistered::request),
                                                     Field("Details", &Unregistered::details));
template <>
inline constexpr auto kLayout<Invocation> = Layout("INVOCATION",
                                                   Field("Request", &Invocation::request),
                                                   Field("Registration", &Invocation::registration),
                                                   Field("Details", &Invocation::details));
template <>
inline constexpr auto kLayout<Interrupt> = Layout("INTERRUPT",
                                                  Field("Request", &Interrupt::request),
                                                  Field("Options", &Interrupt::options));
template <>
inline constexpr auto kLayout<Yield> = Layout("YIELD", Field("Request", &Yield::request),
                                              Field("Options", &Yield::options));

// A table by type number, of `entry(std::type_identity<M>)` for each message M.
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
