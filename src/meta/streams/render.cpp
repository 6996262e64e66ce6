#include "meta/streams/render.hpp"

#include "meta/streams/readers.hpp"
#include "policy/log.hpp"
#include "wamp/binary_writer.hpp"
#include "wamp/json_writer.hpp"
#include "wamp/serializer.hpp"
#include "wamp/transcode.hpp"

namespace spillway::meta::streams {
namespace {

// At least what a message puts around its events.
constexpr std::size_t kEnvelope = 128;

template <class Writer, class Write>
std::optional<std::string> written_by(const Write& write) {
  wamp::Buffer out;
  Writer writer{out};
  if (!write(writer)) return std::nullopt;
  return std::string(out.view());
}

template <class Write>
std::optional<std::string> written_in(Serializer serializer, const Write& write) {
  if (serializer == Serializer::json) return written_by<wamp::JsonWriter>(write);
  if (serializer == Serializer::msgpack) return written_by<wamp::MsgpackWriter>(write);
  return written_by<wamp::CborWriter>(write);
}

bool begin_with(const Value& fields, wamp::Sink& sink) {
  bool written = sink.begin_dictionary();
  for (const auto& [name, value] : fields.get_ref<const Value::object_t&>()) {
    written = written && sink.key(name) && wamp::stream(value, sink);
  }
  return written;
}

}  // namespace

Value fields_of(const std::string& stream, const Event& event) {
  Value fields;
  fields["stream"] = stream;
  fields["sequence"] = event.sequence;
  fields["publication"] = event.publication;
  fields["topic"] = event.topic;
  fields["time_ms"] = milliseconds_of(event.time);
  if (Value details = Readers::details_of(event); !details.empty()) {
    fields["details"] = std::move(details);
  }
  return fields;
}

Expected<std::string, Unfit> render(const Session& reader, const Value& fields,
                                    const Event& event) {
  const wamp::Payload payload = event.payload.view();
  auto bytes = written_in(reader.serializer, [&]<class Writer>(Writer& writer) {
    const auto part = [&](std::string_view name, std::string_view stored, std::string_view empty) {
      if (!writer.key(name)) return false;
      if (stored.empty()) return writer.encoded(empty);
      if (payload.serializer == reader.serializer) return writer.encoded(stored);
      return wamp::stream(payload.serializer, stored, writer);
    };
    return begin_with(fields, writer) && part("args", payload.args, Writer::kEmptyList) &&
           part("kwargs", payload.kwargs, Writer::kEmptyDictionary) && writer.end_dictionary();
  });
  const auto unfit = [&](std::string_view reason, std::string_view uri, const std::string& cause) {
    return Unfit{reason,
                 {uri, fmt::format("the event with sequence {} (publication {}) {}", event.sequence,
                                   number(event.publication), cause)}};
  };
  if (!bytes) {
    return unfit("unrepresentable", realm::error::kUnrepresentable,
                 fmt::format("cannot be written in {}", wamp::name_of(reader.serializer)));
  }
  if (bytes->size() + kEnvelope > reader.max_message) {
    return unfit("too_large", realm::error::kPayloadSizeExceeded,
                 fmt::format("needs {} bytes, and its reader accepts {}", bytes->size() + kEnvelope,
                             reader.max_message));
  }
  return std::move(*bytes);
}

bool EventList::add(const Value& fields, const Event& event) {
  auto item = render(reader_, fields, event);
  if (!item && items_.empty()) refusal_ = item.error().refusal;
  if (!item || bytes_ + item->size() + kEnvelope > reader_.max_message) return false;
  bytes_ += item->size() + 1;
  items_.push_back(std::move(*item));
  return true;
}

std::string EventList::list() const { return list_of(reader_.serializer, items_); }

std::string list_of(Serializer serializer, const std::vector<std::string>& items) {
  const auto write = [&](auto& writer) {
    writer.begin_list();
    for (const std::string& item : items) writer.encoded(item);
    return writer.end_list();
  };
  return written_in(serializer, write).value();
}

std::string dictionary_of(Serializer serializer, const Value& fields, std::string_view key,
                          std::string_view value) {
  const auto write = [&](auto& writer) {
    return begin_with(fields, writer) && writer.key(key) && writer.encoded(value) &&
           writer.end_dictionary();
  };
  return written_in(serializer, write).value();
}

}  // namespace spillway::meta::streams
