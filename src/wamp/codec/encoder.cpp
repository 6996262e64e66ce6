#include "wamp/codec/encoder.hpp"

#include <algorithm>

#include "base/short_text.hpp"
#include "wamp/codec/binary_writer.hpp"
#include "wamp/codec/json_writer.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/layout.hpp"

namespace spillway::wamp {
namespace {

// The envelope is written on the stack. A payload that passes through is copied once, to the frame.
template <Serializer kSerializer, class Writer>
class Encoder {
 public:
  template <class M>
  FrameRef encode(const M& message, const FrameLabel& label) {
    Payload payload;
    if constexpr (HasPayload<M>) payload = message.payload;
    const std::size_t elements = 1 + kLayout<M>.kSize + elements_of(payload);
    if constexpr (Revocable<M>) {
      if (message.details.empty()) {
        begin(M::kType, elements - 1, message.request);
        return finish(payload, label);
      }
    }
    begin(M::kType, elements);
    const auto write_field = [&](const auto& field) { return write_in(message, field); };
    return kLayout<M>.all_of(message, write_field) ? finish(payload, label) : nullptr;
  }

  FrameRef encode_event(const FrameLabel& label, const Value& details, const Payload& payload) {
    return begin_event(label, &details, payload) ? finish(payload, label) : nullptr;
  }

  FrameRef encode_event_head(const FrameLabel& label, const Value* details,
                             const Payload& payload) {
    return begin_event(label, details, payload) ? Frame::copy_of(head_.view()) : nullptr;
  }

 private:
  bool begin_event(const FrameLabel& label, const Value* details, const Payload& payload) {
    begin(Event::kType, 1 + kLayout<Event>.kSize + elements_of(payload), label.subscription,
          label.publication);
    if (details == nullptr) return true;
    return label.topic.empty() ? write(*details) : write_with_topic(*details, label.topic);
  }

  static std::size_t elements_of(const Payload& payload) {
    return !payload.kwargs.empty() ? 2 : !payload.args.empty() ? 1 : 0;
  }

  template <class... Ids>
  void begin(MessageType type, std::size_t elements, Ids... ids) {
    writer_.begin_message(elements, number(type), number(ids)...);
  }

  bool write_in(const auto& /*message*/, const auto& field) { return write(field); }
  bool write_in(const Publish& message, const Value& /*options*/) {
    return write(message.all_options());
  }

  template <class Id>
  std::enable_if_t<std::is_enum_v<Id>, bool> write(Id id) {
    return writer_.unsigned_integer(number(id));
  }
  bool write(std::string_view text) { return is_utf8(text) && writer_.text(text); }
  bool write(const Value& dictionary) {
    if (dictionary.is_null()) return writer_.encoded(Writer::kEmptyDictionary);
    return dictionary.is_object() && emit_value(dictionary, writer_);
  }

  [[gnu::noinline]] bool write_with_topic(const Value& details, std::string_view topic) {
    if (details.is_null()) {
      return writer_.begin_dictionary() && writer_.key("topic") && write(topic) &&
             writer_.end_dictionary();
    }
    Value with_topic = details;
    with_topic["topic"] = topic;
    return write(with_topic);
  }

  FrameRef finish(const Payload& payload, const FrameLabel& label) {
    if (payload.args.empty() && !payload.kwargs.empty()) writer_.encoded(Writer::kEmptyList);
    if (payload.serializer == kSerializer) return assemble(payload.args, payload.kwargs, label);
    for (const std::string_view part : {payload.args, payload.kwargs}) {
      if (part.empty()) continue;
      head_.put(Writer::kSeparator);
      if (!transcode(payload.serializer, part, kSerializer, head_)) return {};
    }
    return assemble({}, {}, label);
  }

  FrameRef assemble(std::string_view args, std::string_view kwargs, const FrameLabel& label) const {
    const auto size_of = [](std::string_view part) {
      return part.empty() ? 0 : Writer::kSeparator.size() + part.size();
    };
    const std::size_t size =
        head_.size() + size_of(args) + size_of(kwargs) + Writer::kEndOfMessage.size();
    if (size > UINT32_MAX) return {};

    FrameRef frame = Frame::allocate(size, label);
    char* end = copy_short(frame->data(), head_.view());
    const auto put = [&end](std::string_view bytes) {
      end = std::copy(bytes.begin(), bytes.end(), end);
    };
    for (const std::string_view part : {args, kwargs}) {
      if (part.empty()) continue;
      put(Writer::kSeparator);
      put(part);
    }
    put(Writer::kEndOfMessage);
    return frame;
  }

  Buffer head_;
  Writer writer_{head_};
};

template <class Use>
FrameRef with_encoder(Serializer serializer, Use use) {
  if (serializer == Serializer::json) {
    Encoder<Serializer::json, JsonWriter> encoder;
    return use(encoder);
  }
  if (serializer == Serializer::msgpack) {
    Encoder<Serializer::msgpack, MsgpackWriter> encoder;
    return use(encoder);
  }
  Encoder<Serializer::cbor, CborWriter> encoder;
  return use(encoder);
}

}  // namespace

FrameRef encode(Serializer serializer, const Message& message, const FrameLabel& label) {
  return with_encoder(serializer, [&](auto& encoder) {
    return std::visit([&](const auto& typed) { return encoder.encode(typed, label); }, message);
  });
}

[[gnu::flatten]] FrameRef encode(Serializer serializer, const Publish& message) {
  return with_encoder(serializer, [&](auto& encoder) { return encoder.encode(message, {}); });
}

[[gnu::flatten]] FrameRef encode(Serializer serializer, Published message) {
  return with_encoder(serializer, [&](auto& encoder) { return encoder.encode(message, {}); });
}

[[gnu::flatten]] FrameRef encode_event(Serializer serializer, const FrameLabel& label,
                                       const Value& details, const Payload& payload) {
  return with_encoder(serializer,
                      [&](auto& encoder) { return encoder.encode_event(label, details, payload); });
}

FrameRef encode_event_head(Serializer serializer, const FrameLabel& label, const Value* details,
                           const Payload& payload) {
  return with_encoder(serializer, [&](auto& encoder) {
    return encoder.encode_event_head(label, details, payload);
  });
}

}  // namespace spillway::wamp
