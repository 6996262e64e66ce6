// Transcoding, which tries the fast path's emitters before the full readers.
#include "wamp/codec/fast_path/binary_emitter.hpp"
#include "wamp/codec/fast_path/json_emitter.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/codec/writers.hpp"

namespace spillway::wamp {
namespace {

template <class Writer>
bool emit_fast(Serializer from, std::string_view bytes, Writer& writer) {
  if constexpr (!std::is_same_v<Writer, JsonWriter>) {
    if (from == Serializer::json) return json::Emitter(bytes, writer).emit();
  }
  if constexpr (!std::is_same_v<Writer, MsgpackWriter>) {
    if (from == Serializer::msgpack)
      return BinaryEmitter<MsgpackFormat, Writer>(bytes, writer).emit();
  }
  if constexpr (!std::is_same_v<Writer, CborWriter>) {
    if (from == Serializer::cbor) return BinaryEmitter<CborFormat, Writer>(bytes, writer).emit();
  }
  return false;
}

}  // namespace

[[gnu::noinline]] bool transcode(Serializer from, std::string_view bytes, Serializer to,
                                 Buffer& out) {
  const std::size_t start = out.size();
  if (with_writer(to, out, [&](auto& writer) { return emit_fast(from, bytes, writer); }))
    return true;
  out.end_at(out.data() + start);
  return with_writer(to, out, [&](auto& writer) { return emit_value(from, bytes, writer); });
}

}  // namespace spillway::wamp
