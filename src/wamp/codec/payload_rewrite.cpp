#include "wamp/codec/payload_rewrite.hpp"

#include "wamp/codec/readers.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/codec/writers.hpp"

namespace spillway::wamp {
namespace {

Expected<OwnedPayload> json_as_cbor(const Payload& payload) {
  const auto convert = [](std::string_view part, Buffer& out) {
    CborWriter writer(out);
    return part.empty() || emit_value(Serializer::json, part, writer);
  };
  Buffer args;
  Buffer kwargs;
  if (!convert(payload.args, args) || !convert(payload.kwargs, kwargs)) {
    return Failure{"the arguments hold NaN or an infinity beside an integer that only JSON has"};
  }
  return OwnedPayload({Serializer::cbor, args.view(), kwargs.view()});
}

template <class Writer>
Expected<OwnedPayload> with_text_keys(Payload payload) {
  Buffer kwargs;
  Writer writer(kwargs);
  const auto copy_entry = [&](std::string_view key, std::string_view value) {
    const auto name = key_text(payload.serializer, key);
    return name && writer.key(*name) && writer.encoded(value);
  };
  writer.begin_dictionary();
  if (!for_each_item(payload.serializer, payload.kwargs, copy_entry)) {
    return Failure{"kwargs has a key that cannot be a string, such as bytes or a list"};
  }
  writer.end_dictionary();
  payload.kwargs = kwargs.view() == Writer::kEmptyDictionary ? "" : kwargs.view();
  return OwnedPayload(payload);
}

}  // namespace

Expected<OwnedPayload> rewrite(const Payload& payload) {
  if (payload.serializer == Serializer::json) return json_as_cbor(payload);
  if (payload.serializer == Serializer::msgpack) return with_text_keys<MsgpackWriter>(payload);
  return with_text_keys<CborWriter>(payload);
}

Expected<OwnedPayload> payload_of(Serializer serializer, std::string_view args,
                                  std::string_view kwargs) {
  Buffer pair;
  with_writer(serializer, pair, [&]<class Writer>(Writer& writer) {
    writer.begin_list();
    for (const auto value : {args, kwargs})
      writer.encoded(value.empty() ? Writer::kEmptyList : value);
    writer.end_list();
  });
  Envelope envelope{.max_nesting = kMaxDepth};
  const ParseError fault = split(serializer, pair.view(), envelope);

  Payload payload{serializer, {}, {}};
  if (!envelope.elements[0].read_as(Element::Kind::list, payload.args)) {
    return Failure{"args must be a list"};
  }
  if (!envelope.elements[1].read_as(Element::Kind::dictionary, payload.kwargs)) {
    return Failure{"kwargs must be a dictionary"};
  }
  if (fault == ParseError::needs_rewrite) return rewrite(payload);
  return OwnedPayload(payload);
}

}  // namespace spillway::wamp
