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

  std::size_t size() const { return args.size() + kwargs.size(); }
};

struct Arguments {
  Value args = Value::array();
  Value kwargs = Value::object();
};

// Returns nullopt if a Value cannot hold the payload, as with an integer past 64 bits.
std::optional<Arguments> to_arguments(const Payload& payload);

class OwnedPayload {
 public:
  OwnedPayload() = default;
  explicit OwnedPayload(const Payload& payload);

  // `args` is a list and `kwargs` a dictionary; null means an empty one. Returns nullopt if the
  // serializer cannot represent them, which is always so for text that is not UTF-8.
  static std::optional<OwnedPayload> from(const Value& args, const Value& kwargs = {},
                                          Serializer serializer = Serializer::msgpack);

  Payload view() const { return {serializer_, args_, kwargs_}; }
  std::size_t size() const { return view().size(); }

 private:
  Serializer serializer_ = Serializer::msgpack;
  std::string args_;
  std::string kwargs_;
};

}  // namespace spillway::wamp
