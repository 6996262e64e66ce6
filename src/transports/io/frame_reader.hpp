// An incremental parser that splits a byte stream into frames, without I/O. Not thread-safe.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "transports/rawsocket/raw_socket_codec.hpp"
#include "transports/websocket/websocket_codec.hpp"

namespace spillway::transports {

class FrameReader {
 public:
  FrameReader(Framing framing, std::size_t max_message, Role role = Role::server);

  // Consumes the next frame from `input`, decoding it in place. Call it until it returns
  // incomplete: only then is the rest of `input` copied, for the next read. The payload is valid as
  // long as the input is, and until the next call.
  ParsedFrame next(std::span<char>& input);
  // Call it only between messages.
  void set_max_message(std::size_t size) {
    std::visit([size](auto& codec) { codec.set_max_message(size); }, codec_);
  }

  // For a WebSocket only.
  void accept_deflated() { std::get<WebSocketCodec>(codec_).accept_deflated(); }

  // The bytes that it holds of an unfinished message, or of the last one.
  std::size_t buffered() const { return partial_.size() + buffered_fragments(); }
  // After next() has returned incomplete: the size of the unfinished message, if that is known.
  std::optional<std::size_t> unfinished_size();
  // Frees the last payload, which otherwise lasts until the next call of next().
  void release_message();

 private:
  std::size_t buffered_fragments() const;
  ParsedFrame parse(std::span<char> bytes);
  ParsedFrame next_in_place(std::span<char>& input);
  ParsedFrame continue_partial(std::span<char>& input);

  std::variant<WebSocketCodec, RawSocketCodec> codec_;
  InputBuffer partial_;  // an incomplete frame; it grows only as bytes arrive
  bool partial_consumed_ = false;
};

}  // namespace spillway::transports
