// Chooses the fast path's emitter for a serializer. Any thread may call it.
#pragma once

#include <type_traits>

#include "wamp/codec/fast_path/binary_emitter.hpp"
#include "wamp/codec/fast_path/json_emitter.hpp"
#include "wamp/codec/writers.hpp"

namespace spillway::wamp {

// After false, the full reader must start again with a new handler. Nothing is transcoded into its
// own serializer, so that code is left out.
template <class Handler>
bool emit_fast(Serializer from, std::string_view bytes, Handler& handler) {
  if constexpr (!std::is_same_v<Handler, JsonWriter>) {
    if (from == Serializer::json) return json::Emitter(bytes, handler).emit();
  }
  if constexpr (!std::is_same_v<Handler, MsgpackWriter>) {
    if (from == Serializer::msgpack)
      return BinaryEmitter<MsgpackFormat, Handler>(bytes, handler).emit();
  }
  if constexpr (!std::is_same_v<Handler, CborWriter>) {
    if (from == Serializer::cbor) return BinaryEmitter<CborFormat, Handler>(bytes, handler).emit();
  }
  return false;
}

}  // namespace spillway::wamp
