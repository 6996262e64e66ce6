#include "wamp/messages/payload.hpp"

#include <utility>

#include "wamp/codec/transcode.hpp"

namespace spillway::wamp {
namespace {

bool read_part(Serializer serializer, std::string_view bytes, Value& part) {
  return bytes.empty() || decode_into(part, serializer, bytes);
}

std::optional<std::string> write_part(Serializer serializer, const Value& part,
                                      Value::value_t type) {
  if (!part.is_null() && part.type() != type) return std::nullopt;
  return part.empty() ? std::string{} : to_bytes(serializer, part);
}

}  // namespace

std::optional<Arguments> to_arguments(const Payload& payload) {
  Arguments arguments;
  if (!read_part(payload.serializer, payload.args, arguments.args) ||
      !read_part(payload.serializer, payload.kwargs, arguments.kwargs)) {
    return std::nullopt;
  }
  return arguments;
}

OwnedPayload::OwnedPayload(const Payload& payload)
    : serializer_(payload.serializer), args_(payload.args), kwargs_(payload.kwargs) {}

std::optional<OwnedPayload> OwnedPayload::from(const Value& args, const Value& kwargs,
                                               Serializer serializer) {
  auto list = write_part(serializer, args, Value::value_t::array);
  auto dictionary = write_part(serializer, kwargs, Value::value_t::object);
  if (!list || !dictionary) return std::nullopt;
  OwnedPayload payload;
  payload.serializer_ = serializer;
  payload.args_ = std::move(*list);
  payload.kwargs_ = std::move(*dictionary);
  return payload;
}

}  // namespace spillway::wamp
