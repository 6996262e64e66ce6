// Chooses the writer of a serializer. Any thread may call it.
#pragma once

#include <spillway/value.hpp>

#include "wamp/codec/binary_writer.hpp"
#include "wamp/codec/json_writer.hpp"

namespace spillway::wamp {

// Returns what `use` returns, given a writer that appends to `out`.
auto with_writer(Serializer serializer, Buffer& out, const auto& use) {
  const auto with = [&](auto&& writer) { return use(writer); };
  if (serializer == Serializer::json) return with(JsonWriter(out));
  return serializer == Serializer::msgpack ? with(MsgpackWriter(out)) : with(CborWriter(out));
}

}  // namespace spillway::wamp
