// Cuts a stream that comes in pieces into frames, without I/O. One thread at a time.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "transports/raw_socket_codec.hpp"
#include "transports/websocket_codec.hpp"

namespace spillway::transports {

class FrameReader {
 public:
  FrameReader(Framing framing, std::size_t max_message);

  // Takes the next frame off the front of `input`, where it is decoded in place. Call it until the
  // result is incomplete: what was left of `input` is then kept for the next piece, and nothing
  // else is. The payload lasts as long as the input, and until the next call.
  Incoming next(std::span<char>& input);

 private:
  Incoming parse(std::span<char> bytes);
  Incoming next_in_place(std::span<char>& input);
  Incoming continue_tail(std::span<char>& input);

  std::variant<WebSocketCodec, RawSocketCodec> codec_;
  std::string tail_;  // the start of one frame, which grows only as its bytes come
  bool tail_is_spent_ = false;
};

}  // namespace spillway::transports
