#include "client/streams/encoded_event.hpp"

#include <string>
#include <utility>

#include "client/deliveries.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {

EncodedEvent EncodedEvent::from(Serializer serializer, std::string_view bytes) {
  EncodedEvent event{serializer, bytes};
  for_each_member(serializer, bytes, [&](std::string_view key, std::string_view value) {
    if (key == "sequence") event.sequence = decode_count(serializer, value);
    if (key == "publication") event.publication = decode_count(serializer, value);
    if (key == "delivery") event.delivery = decode_count(serializer, value);
    if (key == "attempt") event.attempt = decode_count(serializer, value);
  });
  return event;
}

EncodedEvent EncodedEvent::in(const Event& event) {
  const wamp::Payload& payload = Event::Impl::of(event).message.payload;
  return from(payload.serializer, first_item(payload.serializer, payload.args));
}

std::optional<StoredEvent> EncodedEvent::decode() const {
  auto fields = wamp::to_value(serializer, bytes);
  if (!fields) return std::nullopt;
  return take_stored_event(*fields);
}

Gap EncodedEvent::as_unrepresentable(std::string_view stream) const {
  Gap gap = stream_gap(stream, "unrepresentable", sequence, 1);
  gap.details["first_publication"] = publication;
  return gap;
}

StoredEvent take_stored_event(Value& fields) {
  const std::chrono::milliseconds time{fields.at("time_ms").get<std::int64_t>()};
  return {fields.at("sequence").get<std::uint64_t>(),
          fields.at("publication").get<std::uint64_t>(),
          fields.at("topic").get<std::string>(),
          std::chrono::system_clock::time_point{time},
          std::move(fields.at("args")),
          std::move(fields.at("kwargs")),
          fields.value("details", Value::object())};
}

Gap stream_gap(std::string_view stream, std::string_view reason, std::uint64_t sequence,
               std::optional<std::uint64_t> dropped) {
  return {.dropped = dropped,
          .reason = std::string(reason),
          .details = {{"stream", stream},
                      {"reason", reason},
                      {"sequence", sequence},
                      {"dropped", dropped ? Value(*dropped) : Value()}}};
}

void for_each_member(
    Serializer serializer, std::string_view dictionary,
    const std::function<void(std::string_view key, std::string_view value)>& visit) {
  wamp::for_each_item(serializer, dictionary, [&](std::string_view key, std::string_view value) {
    // Most keys need no parser.
    if (serializer == Serializer::json && key.starts_with('"') &&
        key.find('\\') == std::string_view::npos) {
      visit(key.substr(1, key.size() - 2), value);
    } else if (!key.empty()) {
      visit(wamp::key_text(serializer, key).value_or(""), value);
    }
    return true;
  });
}

std::string_view first_item(Serializer serializer, std::string_view list) {
  std::string_view first;
  wamp::for_each_item(serializer, list, [&](std::string_view /*key*/, std::string_view value) {
    first = value;
    return false;
  });
  return first;
}

std::uint64_t decode_count(Serializer serializer, std::string_view value) {
  return wamp::as_uint(wamp::to_value(serializer, value).value_or(Value())).value_or(0);
}

}  // namespace spillway::client
