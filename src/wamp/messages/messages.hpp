// The WAMP messages. Views in them last as long as the bytes that they were decoded from.
// Details and options are a dictionary, or null for an empty one, which costs no allocation.
#pragma once

#include <cstdint>
#include <optional>
#include <spillway/value.hpp>
#include <string_view>
#include <variant>
#include <vector>

#include "wamp/messages/ids.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway::wamp {

enum class MessageType : std::uint8_t {
  unreadable = 0,  // never on the wire
  hello = 1,
  welcome = 2,
  abort = 3,
  challenge = 4,
  authenticate = 5,
  goodbye = 6,
  error = 8,
  publish = 16,
  published = 17,
  subscribe = 32,
  subscribed = 33,
  unsubscribe = 34,
  unsubscribed = 35,
  event = 36,
  call = 48,
  cancel = 49,
  result = 50,
  register_ = 64,
  registered = 65,
  unregister = 66,
  unregistered = 67,
  invocation = 68,
  interrupt = 69,
  yield = 70,
};

struct Hello {
  static constexpr auto kType = MessageType::hello;
  std::string_view realm;  // empty where the client sent null
  Value details;
};

struct Welcome {
  static constexpr auto kType = MessageType::welcome;
  SessionId session{};
  Value details;
};

struct Abort {
  static constexpr auto kType = MessageType::abort;
  Value details;
  std::string_view reason;
  Payload payload;
};

struct Challenge {
  static constexpr auto kType = MessageType::challenge;
  std::string_view method;
  Value extra;
};

struct Authenticate {
  static constexpr auto kType = MessageType::authenticate;
  std::string_view signature;
  Value extra;
};

struct Goodbye {
  static constexpr auto kType = MessageType::goodbye;
  Value details;
  std::string_view reason;
};

struct Error {
  static constexpr auto kType = MessageType::error;
  MessageType request_type{};
  RequestId request{};
  Value details;
  std::string_view error;
  Payload payload;
};

// The usual options of a PUBLISH. A tree for them would cost as much as all the rest of routing.
struct PublishFlags {
  // Nullopt if there is any other option, or another value.
  static std::optional<PublishFlags> from(const Value& options);
  const Value& to_options() const;

  bool acknowledge = false;  // `acknowledge` is true
  bool includes_me = false;  // `exclude_me` is false
};

struct Publish {
  static constexpr auto kType = MessageType::publish;
  RequestId request{};
  Value options;  // null where `flags` stand for them
  std::string_view topic;
  Payload payload;
  PublishFlags flags;

  const Value& all_options() const {
    return flags.acknowledge || flags.includes_me ? flags.to_options() : options;
  }
};

struct Published {
  static constexpr auto kType = MessageType::published;
  RequestId request{};
  PublicationId publication{};
};

struct Subscribe {
  static constexpr auto kType = MessageType::subscribe;
  RequestId request{};
  Value options;
  std::string_view topic;
};

struct Subscribed {
  static constexpr auto kType = MessageType::subscribed;
  RequestId request{};
  SubscriptionId subscription{};
};

struct Unsubscribe {
  static constexpr auto kType = MessageType::unsubscribe;
  RequestId request{};
  SubscriptionId subscription{};
};

// Request 0, with details, is a revocation.
struct Unsubscribed {
  static constexpr auto kType = MessageType::unsubscribed;
  RequestId request{};
  Value details;
};

struct Event {
  static constexpr auto kType = MessageType::event;
  SubscriptionId subscription{};
  PublicationId publication{};
  Value details;
  Payload payload;
};

struct Call {
  static constexpr auto kType = MessageType::call;
  RequestId request{};
  Value options;
  std::string_view procedure;
  Payload payload;
};

struct Cancel {
  static constexpr auto kType = MessageType::cancel;
  RequestId request{};
  Value options;
};

struct Result {
  static constexpr auto kType = MessageType::result;
  RequestId request{};
  Value details;
  Payload payload;
};

struct Register {
  static constexpr auto kType = MessageType::register_;
  RequestId request{};
  Value options;
  std::string_view procedure;
};

struct Registered {
  static constexpr auto kType = MessageType::registered;
  RequestId request{};
  RegistrationId registration{};
};

struct Unregister {
  static constexpr auto kType = MessageType::unregister;
  RequestId request{};
  RegistrationId registration{};
};

// Request 0, with details, is a revocation.
struct Unregistered {
  static constexpr auto kType = MessageType::unregistered;
  RequestId request{};
  Value details;
};

struct Invocation {
  static constexpr auto kType = MessageType::invocation;
  RequestId request{};
  RegistrationId registration{};
  Value details;
  Payload payload;
};

struct Interrupt {
  static constexpr auto kType = MessageType::interrupt;
  RequestId request{};
  Value options;
};

struct Yield {
  static constexpr auto kType = MessageType::yield;
  RequestId request{};
  Value options;
  Payload payload;
};

// Replaces a well-formed request or reply that holds a value which the router cannot use.
struct Unreadable {
  static constexpr auto kType = MessageType::unreadable;
  MessageType type{};
  RequestId request{};
  Value options;  // only `acknowledge` and `progress`
  std::string_view cause;
};

using Message = std::variant<Hello, Welcome, Abort, Challenge, Authenticate, Goodbye, Error,
                             Publish, Published, Subscribe, Subscribed, Unsubscribe, Unsubscribed,
                             Event, Call, Cancel, Result, Register, Registered, Unregister,
                             Unregistered, Invocation, Interrupt, Yield, Unreadable>;

// A Message that owns the bytes behind its views, so that it can be stored or cross threads.
class OwnedMessage {
 public:
  explicit OwnedMessage(Message message);
  OwnedMessage(OwnedMessage&&) noexcept = default;
  OwnedMessage& operator=(OwnedMessage&&) noexcept = default;

  Message& get() { return message_; }
  std::size_t size() const { return storage_.size(); }

 private:
  Message message_;
  std::vector<char> storage_;
};

MessageType type_of(const Message& message);

// As the specification writes it: "PUBLISH".
std::string_view name_of(MessageType type);

}  // namespace spillway::wamp
