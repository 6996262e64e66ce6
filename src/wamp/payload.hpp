// A message's arguments, kept as the validated bytes that their sender wrote.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::wamp {

// A view: it lasts as long as the bytes that it was decoded from.
struct Payload {
  Serializer serializer = Serializer::msgpack;
  std::string_view args;    // one encoded list, or nothing
  std::string_view kwargs;  // one encoded dictionary, or nothing
};

struct Arguments {
  Value args = Value::array();
  Value kwargs = Value::object();
};

// Nothing where a Value cannot hold the payload, as with a key that is not a string.
std::optional<Arguments> to_arguments(const Payload& payload);

class OwnedPayload {
 public:
  OwnedPayload() = default;
  explicit OwnedPayload(const Payload& payload);

  // `args` is a list and `kwargs` a dictionary; null stands for an empty one. Nothing where the
  // serializer cannot hold them. Text that is not UTF-8 is held by none.
  static std::optional<OwnedPayload> from(const Value& args, const Value& kwargs = {},
                                          Serializer serializer = Serializer::msgpack);

  Payload view() const { return {serializer_, args_, kwargs_}; }

 private:
  Serializer serializer_ = Serializer::msgpack;
  std::string args_;
  std::string kwargs_;
};

}  // namespace spillway::wamp
