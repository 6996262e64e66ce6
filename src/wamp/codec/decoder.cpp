#include "wamp/codec/decoder.hpp"

#include <span>
#include <string>

#include "base/short_text.hpp"
#include "wamp/codec/payload_rewrite.hpp"
#include "wamp/codec/readers.hpp"
#include "wamp/codec/text_repair.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/layout.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::wamp {
namespace {

using Kind = Element::Kind;

// Options and details become a tree, which takes many times the memory of their bytes.
constexpr std::size_t kMaxDictionaryBytes = std::size_t{1} << 20;

bool is_message_type(const Element& element);
std::string name_of_element(const Envelope& envelope, std::size_t index);

// PHP writes an empty dictionary as an empty list, and an authenticator expects a dictionary.
[[gnu::noinline]] void restore_empty_dictionaries(Value& hello) {
  for (const char* key : {"roles", "authextra"}) {
    const auto found = hello.find(key);
    if (found != hello.end() && found->is_array() && found->empty()) *found = Value::object();
  }
}

// Extracts only the options that determine how a message is answered, and ignores the others.
[[gnu::cold, gnu::noinline]] Value essential_options(Serializer serializer,
                                                     std::string_view bytes) {
  constexpr std::size_t kMaxValueSize = 32;
  Value options;
  for_each_item(serializer, bytes, [&](std::string_view key, std::string_view value) {
    const auto name = key_text(serializer, key);
    if ((name == "acknowledge" || name == "progress" || name == "mode") &&
        value.size() <= kMaxValueSize) {
      options[*name] = to_value(serializer, value).value_or(Value());
    }
    return true;
  });
  return options;
}

// Whether to decode a message fully, or only check its structure and skip unusable values.
enum class Reading : std::uint8_t { whole, form_only };

// Reads the elements after the message type, in order. If fill() fails, failure() says why.
class FieldReader {
 public:
  FieldReader(Serializer serializer, Envelope& envelope, Reading reading)
      : serializer_(serializer), reading_(reading), envelope_(envelope) {}

  [[gnu::cold]] Failure failure() const {
    const std::string_view verb = error_text_ == kWhatNoValueHolds ? " holds " : " ";
    return {name_of_element(envelope_, index_).append(verb).append(error_text_)};
  }

  template <class M>
  bool fill(M& message) {
    const auto read_field = [&](auto& field) { return !next() || read_in(message, field); };
    if (!kLayout<M>.all_of(message, read_field)) return false;
    if constexpr (std::is_same_v<M, Hello>) restore_empty_dictionaries(message.details);
    if constexpr (HasPayload<M>) return read(message.payload);
    return true;
  }

 private:
  bool next() { return ++index_ < envelope_.size; }
  const Element& current() const { return envelope_.elements[index_]; }
  bool refuse(std::string_view error_text) {
    error_text_ = error_text;
    return false;
  }
  bool refuse_value(std::string_view error_text) {
    return reading_ == Reading::form_only || refuse(error_text);
  }

  bool read(RequestId& id) {
    id = RequestId{current().id};
    return current().kind == Kind::id || refuse("must be an id: an integer from 0 to 2^53");
  }

  template <class Id>
  bool read(Id& id) {
    id = Id{current().id};
    return (current().kind == Kind::id && current().id >= 1) ||
           refuse("must be an id: an integer from 1 to 2^53");
  }

  bool read(MessageType& type) {
    if (!is_message_type(current())) return refuse("must be a message type");
    type = static_cast<MessageType>(current().id);
    return true;
  }

  bool read(std::string_view& text) {
    if (current().kind == Kind::text) [[likely]] {
      text = current().text;
      return true;
    }
    if (current().kind == Kind::binary) return refuse_value("must be a string in UTF-8, not bytes");
    const bool is_realm = envelope_.elements[0].id == number(MessageType::hello);
    return (is_realm && current().kind == Kind::null) || refuse("must be a string");
  }

  bool read(Value& dictionary) {
    std::string_view bytes;
    if (!read_container(Kind::dictionary, bytes)) return false;
    if (bytes.empty()) return true;
    if (reading_ == Reading::form_only) {
      dictionary = essential_options(serializer_, bytes);
      return true;
    }
    if (bytes.size() > kMaxDictionaryBytes) return refuse("is larger than the limit of 1 MiB");
    return decode_into(dictionary, serializer_, bytes) || refuse(kWhatNoValueHolds);
  }

  bool read_in(auto& /*message*/, auto& field) { return read(field); }

  bool read_in(Publish& message, Value& options) {
    constexpr std::size_t kMaxKnownSize = 64;
    const std::string_view bytes = current().bytes;
    auto& known = envelope_.known_options;
    const bool may_be_flags = current().kind == Kind::dictionary && !current().empty &&
                              reading_ == Reading::whole && bytes.size() <= kMaxKnownSize;
    if (!may_be_flags) return read(options);
    if (known.serializer != serializer_ || !equal_short(known.bytes, bytes)) [[unlikely]] {
      if (!read(options)) return false;
      if (!remember(options)) return true;
      options = nullptr;
    }
    message.flags = known.flags;
    return true;
  }

  // Returns false unless the options are only flags.
  [[gnu::noinline]] bool remember(const Value& options) {
    const auto flags = PublishFlags::from(options);
    if (flags) envelope_.known_options = {std::string(current().bytes), serializer_, *flags};
    return flags.has_value();
  }

  bool read(Payload& payload) {
    payload.serializer = serializer_;
    return (!next() || read_container(Kind::list, payload.args)) &&
           (!next() || read_container(Kind::dictionary, payload.kwargs));
  }

  bool read_container(Kind kind, std::string_view& bytes) {
    if (current().read_as(kind, bytes)) return true;
    if (kind == Kind::dictionary) return refuse("must be a dictionary");
    // PHP writes a list that has lost an item as a dictionary.
    return current().kind == Kind::dictionary ? refuse_value("must be a list")
                                              : refuse("must be a list");
  }

  Serializer serializer_;
  Reading reading_;
  Envelope& envelope_;
  std::size_t index_ = 0;
  std::string_view error_text_;
};

[[gnu::cold, gnu::noinline]] void fail(Expected<Message>& result, FieldReader reader) {
  result = reader.failure();
}

// Has a single return value, so that the result is built in the caller's memory.
template <class M>
[[gnu::flatten]] Expected<Message> read_fields(Serializer serializer, Envelope& envelope,
                                               Reading reading) {
  Expected<Message> result(std::in_place, std::in_place_type<M>);
  FieldReader reader{serializer, envelope, reading};
  if (!reader.fill(std::get<M>(*result))) fail(result, reader);
  return result;
}

struct MessageSchema {
  std::string_view name;
  std::span<const std::string_view> field_names;
  std::size_t min_elements = 0;
  std::size_t max_elements = 0;
  Expected<Message> (*read)(Serializer, Envelope&, Reading) = nullptr;
};

constexpr auto kSchemas = table_by_type([]<class M>(std::type_identity<M>) {
  constexpr std::size_t kElements = 1 + kLayout<M>.kSize;
  return MessageSchema{kLayout<M>.name, kLayout<M>.field_names, kElements - (Revocable<M> ? 1 : 0),
                       kElements + (HasPayload<M> ? 2 : 0), &read_fields<M>};
});

bool is_message_type(const Element& element) {
  return element.kind == Kind::id && element.id != number(Unreadable::kType) &&
         element.id < kSchemas.size() && kSchemas[element.id].read != nullptr;
}

// Names an element as the specification does: "PUBLISH.Topic". Falls back to "the message".
std::string name_of_element(const Envelope& envelope, std::size_t index) {
  if (index == 0 || !is_message_type(envelope.elements[0])) return "the message";
  const MessageSchema& schema = kSchemas[envelope.elements[0].id];
  std::string name{schema.name};
  const std::size_t fields = schema.field_names.size();
  if (index >= schema.max_elements) return name;
  if (index <= fields) return name + "." + std::string{schema.field_names[index - 1]};
  return name + (index == fields + 1 ? ".Arguments" : ".ArgumentsKw");
}

[[gnu::cold]] Failure describe(ParseError fault, Serializer serializer, const Envelope& envelope) {
  const std::string place = name_of_element(envelope, envelope.size);
  const std::string format{name_of(serializer)};
  switch (fault) {
    case ParseError::not_a_list:
      return {"the message is not a " + format + " list"};
    case ParseError::too_many_elements:
      return {"the message has more than 7 elements"};
    case ParseError::trailing_bytes:
      return {"trailing bytes follow the end of the message"};
    case ParseError::truncated:
      return {place + " is truncated: the bytes end before the " + format + " value does"};
    case ParseError::too_deep:
      return {place + " passes the nesting limit of " + std::to_string(envelope.max_nesting)};
    case ParseError::bad_text:
      return {place + " holds text that is not valid UTF-8" +
              (serializer == Serializer::json ? ", or a bad escape" : "")};
    case ParseError::bad_number:
      return {place + " holds a number too large for a 64-bit float"};
    default:
      return {place + " is not valid " + format};
  }
}

[[gnu::cold]] Failure describe_type(const Envelope& envelope) {
  if (envelope.size == 0) return {"the message is an empty list"};
  const Element& type = envelope.elements[0];
  if (type.kind != Kind::id) return {"the message type must be a positive integer"};
  return {"the message type " + std::to_string(type.id) + " is unknown"};
}

[[gnu::cold]] Failure describe_arity(const MessageSchema& schema, std::size_t elements) {
  std::string expected = std::to_string(schema.min_elements);
  if (schema.max_elements != schema.min_elements) {
    expected += " to " + std::to_string(schema.max_elements);
  }
  return {std::string{schema.name} + " must have " + expected + " elements, not " +
          std::to_string(elements)};
}

[[gnu::always_inline]] inline Expected<Message> read_message(Serializer serializer,
                                                             Envelope& envelope, Reading reading) {
  if (envelope.size == 0 || !is_message_type(envelope.elements[0])) return describe_type(envelope);
  const MessageSchema& schema = kSchemas[envelope.elements[0].id];
  if (envelope.size < schema.min_elements || envelope.size > schema.max_elements) {
    return describe_arity(schema, envelope.size);
  }
  return schema.read(serializer, envelope, reading);
}

Payload* payload_in(Message& message) {
  const auto address = []<class M>(M& typed) -> Payload* {
    if constexpr (HasPayload<M>) return &typed.payload;
    return nullptr;
  };
  return std::visit(address, message);
}

// The slow path after split() returned `fault`. It repairs the errors that stock encoders cause.
[[gnu::noinline]] Expected<Message> read_unusual(Serializer serializer, std::string_view bytes,
                                                 Envelope& envelope, ParseError fault,
                                                 Reading reading) {
  if (fault == ParseError::bad_text) {
    fault =
        split(serializer, envelope.copies.emplace_front(repair_text(serializer, bytes)), envelope);
  }
  if (fault != ParseError::none && fault != ParseError::needs_rewrite) {
    return describe(fault, serializer, envelope);
  }
  auto message = read_message(serializer, envelope, reading);
  if (!message || fault == ParseError::none || reading == Reading::form_only) return message;

  // Options are already decoded to a Value, so only the payload can need rewriting.
  const std::size_t fields = kSchemas[envelope.elements[0].id].field_names.size();
  if (envelope.last_to_rewrite <= fields) return message;
  Payload& payload = *payload_in(*message);
  const auto rewritten = rewrite(payload);
  if (!rewritten) return rewritten.error();
  const Payload view = rewritten->view();
  payload = {view.serializer, envelope.copies.emplace_front(view.args),
             envelope.copies.emplace_front(view.kwargs)};
  return message;
}

// Nullopt for login messages, which need their values, and for those that only routers send.
template <class M>
std::optional<Message> substitute_for(M& message, std::string_view cause) {
  constexpr auto kIs = [](auto... types) { return ((M::kType == types) || ...); };
  if constexpr (kIs(Goodbye::kType, Cancel::kType)) {
    return std::move(message);
  } else if constexpr (kIs(Abort::kType)) {
    return Abort{{}, message.reason};
  } else if constexpr (kIs(Publish::kType, Subscribe::kType, Register::kType, Call::kType,
                           Yield::kType)) {
    return Unreadable{M::kType, message.request, std::move(message.options), cause};
  } else if constexpr (kIs(Error::kType)) {
    if (message.request_type == Invocation::kType) {
      return Unreadable{M::kType, message.request, {}, cause};
    }
  }
  return std::nullopt;
}

}  // namespace

Decoder::Decoder(std::size_t max_nesting) : envelope_(std::make_unique<Envelope>()) {
  envelope_->max_nesting = std::clamp<std::size_t>(max_nesting, 1, kMaxDepth);
}

Decoder::~Decoder() = default;

Expected<Message> Decoder::decode(Serializer serializer, std::string_view bytes, bool is_utf8) {
  Envelope& envelope = *envelope_;
  envelope.copies.clear();
  envelope.is_known_utf8 = is_utf8;
  if (const ParseError fault = split(serializer, bytes, envelope); fault != ParseError::none)
      [[unlikely]] {
    return read_unusual(serializer, bytes, envelope, fault, Reading::whole);
  }
  return read_message(serializer, envelope, Reading::whole);
}

std::optional<Message> Decoder::salvage(Serializer serializer, std::string_view bytes,
                                        std::string_view cause) {
  Envelope& envelope = *envelope_;
  envelope.copies.clear();
  envelope.is_known_utf8 = false;
  const ParseError fault = split(serializer, bytes, envelope);
  auto form = read_unusual(serializer, bytes, envelope, fault, Reading::form_only);
  if (!form) return std::nullopt;
  const std::string_view kept = envelope.copies.emplace_front(cause);
  return std::visit([kept](auto& typed) { return substitute_for(typed, kept); }, *form);
}

}  // namespace spillway::wamp
