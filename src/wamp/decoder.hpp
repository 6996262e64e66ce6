// Turns bytes into a message: the envelope is parsed, and the payload only validated.
// A decoder reuses its buffers, so each thread has its own.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "wamp/expected.hpp"
#include "wamp/messages.hpp"

namespace spillway::wamp {

class Decoder {
 public:
  // `max_nesting` counts lists and dictionaries, the message's own list included.
  explicit Decoder(std::size_t max_nesting = 128);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // The message's views last until the next call, and no longer than `bytes`.
  Expected<Message> decode(Serializer serializer, std::string_view bytes);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace spillway::wamp
