// A stored event as the router encoded it. Its position can be read even if a Value cannot hold its
// arguments, and the command line prints it unchanged. Any thread may call these.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <spillway/follower.hpp>
#include <string_view>

namespace spillway::client {

// A view: it lasts as long as the message that it came in.
struct EncodedEvent {
  // `bytes` is one validated dictionary.
  static EncodedEvent from(Serializer serializer, std::string_view bytes);
  // The argument of on_event or on_message.
  static EncodedEvent in(const Event& event);

  // Returns nullopt if a Value cannot hold it.
  std::optional<StoredEvent> decode() const;
  // What stands for it then.
  Gap as_unrepresentable(std::string_view stream) const;

  Serializer serializer = Serializer::json;
  std::string_view bytes;
  std::uint64_t sequence = 0;
  std::uint64_t publication = 0;
  std::uint64_t delivery = 0;  // these two only from a queue
  std::uint64_t attempt = 0;
};

// Takes the arguments out of `fields`.
StoredEvent take_stored_event(Value& fields);

// A gap from `sequence` on, with the notice that the router gives a follower.
Gap stream_gap(std::string_view stream, std::string_view reason, std::uint64_t sequence,
               std::optional<std::uint64_t> dropped);

// `dictionary` is validated. The visitor gets each key as text, and its value as it is encoded.
void for_each_member(
    Serializer serializer, std::string_view dictionary,
    const std::function<void(std::string_view key, std::string_view value)>& visit);
// The first element of a validated list, or nothing.
std::string_view first_item(Serializer serializer, std::string_view list);
// Zero unless the encoded value is a count.
std::uint64_t decode_count(Serializer serializer, std::string_view value);

}  // namespace spillway::client
