// Decodes bytes into a Message. The envelope is parsed, and the payload is only validated. A
// decoder reuses its buffers, so each thread needs its own.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "base/expected.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::wamp {

struct Envelope;

class Decoder {
 public:
  // `max_nesting` counts lists and dictionaries, the message's own list included.
  explicit Decoder(std::size_t max_nesting = 128);
  ~Decoder();

  // The message's views last until the next call, and no longer than `bytes`. `is_utf8` spares a
  // second check of JSON that a WebSocket has checked.
  Expected<Message> decode(Serializer serializer, std::string_view bytes, bool is_utf8 = false);

  // Call this after decode() has failed with `cause`. If the message is well formed but holds an
  // unusable value, it returns a substitute for the router to handle, so that the session can
  // continue. Its views are valid as long as those from decode().
  std::optional<Message> salvage(Serializer serializer, std::string_view bytes,
                                 std::string_view cause);

 private:
  std::unique_ptr<Envelope> envelope_;
};

}  // namespace spillway::wamp
