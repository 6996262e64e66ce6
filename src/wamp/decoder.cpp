#include "wamp/decoder.hpp"

#include <span>
#include <string>

#include "wamp/layout.hpp"
#include "wamp/readers.hpp"
#include "wamp/serializer.hpp"
#include "wamp/transcode.hpp"

namespace spillway::wamp {
namespace {

using Kind = Element::Kind;

// Options and details become a tree, which takes many times the memory of their bytes.
constexpr std::size_t kMaxDictionaryBytes = std::size_t{1} << 20;

bool is_message_type(const Element& element);
std::string name_of_element(const Envelope& envelope, std::size_t index);

// Takes the elements after the type, in order. After a refusal, failure() says why.
class FieldReader {
 public:
  FieldReader(Serializer serializer, const Envelope& envelope)
      : serializer_(serializer), envelope_(envelope) {}

  [[gnu::cold]] Failure failure() const {
    return {name_of_element(envelope_, index_) + " " + std::string{complaint_}};
  }

  template <class M>
  bool fill(M& message) {
    lowest_id_ = Revocable<M> ? 0 : 1;
    if (!kLayout<M>.all_of(message, [this](auto& field) { return !next() || read(field); })) {
      return false;
    }
    if constexpr (HasPayload<M>) return read(message.payload);
    return true;
  }

 private:
  bool next() { return ++index_ < envelope_.size; }
  const Element& current() const { return envelope_.elements[index_]; }
  bool refuse(std::string_view complaint) {
    complaint_ = complaint;
    return false;
  }

  template <class Id>
  bool read(Id& id) {
    id = Id{current().count};
    return (current().kind == Kind::count && current().count >= lowest_id_) ||
           refuse("must be an id: an integer from 1 to 2^53");
  }

  bool read(MessageType& type) {
    if (!is_message_type(current())) return refuse("must be a message type");
    type = static_cast<MessageType>(current().count);
    return true;
  }

  bool read(std::string_view& text) {
    text = current().text;
    return current().kind == Kind::text || refuse("must be a string");
  }

  bool read(Value& dictionary) {
    std::string_view bytes;
    if (!read_container(Kind::dictionary, bytes)) return false;
    if (bytes.empty()) return true;
    if (bytes.size() > kMaxDictionaryBytes) return refuse("is larger than the limit of 1 MiB");
    return overwrite(dictionary, serializer_, bytes) ||
           refuse("holds an extension, an integer past 64 bits or a key that is not a string");
  }

  bool read(Payload& payload) {
    payload.serializer = serializer_;
    return (!next() || read_container(Kind::list, payload.args)) &&
           (!next() || read_container(Kind::dictionary, payload.kwargs));
  }

  // Leaves `bytes` alone for an empty container, or for the null that stands for one.
  bool read_container(Kind kind, std::string_view& bytes) {
    if (current().kind == Kind::null) return true;
    if (current().kind != kind) {
      return refuse(kind == Kind::list ? "must be a list" : "must be a dictionary");
    }
    if (!current().empty) bytes = current().bytes;
    return true;
  }

  Serializer serializer_;
  const Envelope& envelope_;
  std::size_t index_ = 0;
  std::uint64_t lowest_id_ = 1;
  std::string_view complaint_;
};

[[gnu::cold, gnu::noinline]] void fail(Expected<Message>& result, FieldReader reader) {
  result = reader.failure();
}

// Its one result is built in the caller's memory.
template <class M>
[[gnu::flatten]] Expected<Message> read_fields(Serializer serializer, const Envelope& envelope) {
  Expected<Message> result(std::in_place, std::in_place_type<M>);
  FieldReader reader{serializer, envelope};
  if (!reader.fill(std::get<M>(*result))) fail(result, reader);
  return result;
}

struct Shape {
  std::string_view name;
  std::span<const std::string_view> field_names;
  std::size_t min_elements = 0;
  std::size_t max_elements = 0;
  Expected<Message> (*read)(Serializer, const Envelope&) = nullptr;
};

constexpr auto kShapes = table_by_type([]<class M>(std::type_identity<M>) {
  constexpr std::size_t kElements = 1 + kLayout<M>.kSize;
  return Shape{kLayout<M>.name, kLayout<M>.field_names, kElements - (Revocable<M> ? 1 : 0),
               kElements + (HasPayload<M> ? 2 : 0), &read_fields<M>};
});

bool is_message_type(const Element& element) {
  return element.kind == Kind::count && element.count < kShapes.size() &&
         kShapes[element.count].read != nullptr;
}

// As the specification writes it: "PUBLISH.Topic". Or "the message", if that is all we know.
std::string name_of_element(const Envelope& envelope, std::size_t index) {
  if (index == 0 || !is_message_type(envelope.elements[0])) return "the message";
  const Shape& shape = kShapes[envelope.elements[0].count];
  std::string name{shape.name};
  const std::size_t fields = shape.field_names.size();
  if (index >= shape.max_elements) return name;
  if (index <= fields) return name + "." + std::string{shape.field_names[index - 1]};
  return name + (index == fields + 1 ? ".Arguments" : ".ArgumentsKw");
}

[[gnu::cold]] Failure describe(Fault fault, Serializer serializer, const Envelope& envelope) {
  const std::string place = name_of_element(envelope, envelope.size);
  const std::string format{name_of(serializer)};
  switch (fault) {
    case Fault::not_a_list:
      return {"the message is not a " + format + " list"};
    case Fault::too_many_elements:
      return {"the message has more than 7 elements"};
    case Fault::trailing_bytes:
      return {"trailing bytes follow the end of the message"};
    case Fault::truncated:
      return {place + " is truncated: the bytes end before the " + format + " value does"};
    case Fault::too_deep:
      return {place + " passes the nesting limit of " + std::to_string(envelope.max_nesting)};
    case Fault::bad_text:
      return {place + " holds text that is not valid UTF-8" +
              (serializer == Serializer::json ? ", or a bad escape" : "")};
    case Fault::bad_number:
      return {place + " holds a number too large for a 64-bit float"};
    case Fault::bad_key:
      return {place + " has a key that is not a string"};
    default:
      return {place + " is not valid " + format};
  }
}

[[gnu::cold]] Failure describe_type(const Envelope& envelope) {
  if (envelope.size == 0) return {"the message is an empty list"};
  const Element& type = envelope.elements[0];
  if (type.kind != Kind::count) return {"the message type must be a positive integer"};
  return {"the message type " + std::to_string(type.count) + " is unknown"};
}

[[gnu::cold]] Failure describe_arity(const Shape& shape, std::size_t elements) {
  std::string expected = std::to_string(shape.min_elements);
  if (shape.max_elements != shape.min_elements) {
    expected += " to " + std::to_string(shape.max_elements);
  }
  return {std::string{shape.name} + " must have " + expected + " elements, not " +
          std::to_string(elements)};
}

Fault split(Serializer serializer, std::string_view bytes, Envelope& envelope) {
  envelope.size = 0;
  envelope.unescaped.clear();
  if (serializer == Serializer::json) {
    return split_plain_json(bytes, envelope) ? Fault::none : split_json(bytes, envelope);
  }
  if (serializer == Serializer::msgpack) {
    return split_plain_msgpack(bytes, envelope) ? Fault::none : split_msgpack(bytes, envelope);
  }
  return split_cbor(bytes, envelope);
}

}  // namespace

struct Decoder::Impl {
  Envelope envelope;
};

Decoder::Decoder(std::size_t max_nesting) : impl_(std::make_unique<Impl>()) {
  impl_->envelope.max_nesting = std::clamp<std::size_t>(max_nesting, 1, kMaxDepth);
}

Decoder::~Decoder() = default;

Expected<Message> Decoder::decode(Serializer serializer, std::string_view bytes) {
  Envelope& envelope = impl_->envelope;
  if (const Fault fault = split(serializer, bytes, envelope); fault != Fault::none) {
    return describe(fault, serializer, envelope);
  }
  if (envelope.size == 0 || !is_message_type(envelope.elements[0])) return describe_type(envelope);
  const Shape& shape = kShapes[envelope.elements[0].count];
  if (envelope.size < shape.min_elements || envelope.size > shape.max_elements) {
    return describe_arity(shape, envelope.size);
  }
  return shape.read(serializer, envelope);
}

}  // namespace spillway::wamp
