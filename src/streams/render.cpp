#include "streams/render.hpp"

#include "base/log.hpp"
#include "streams/event_visibility.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/codec/writers.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::streams {
namespace {

// An upper bound on the bytes that a message adds around its events.
constexpr std::size_t kEnvelope = 128;
// Transcoding this much takes about as long as rendering a small event.
constexpr std::size_t kTranscodedBytesPerItem = 256;

std::optional<std::string> written_in(Serializer serializer, const auto& write) {
  Buffer out;
  if (!wamp::with_writer(serializer, out, write)) return std::nullopt;
  return std::string(out.view());
}

bool begin_with(const Value& fields, wamp::ValueHandler& sink) {
  bool written = sink.begin_dictionary();
  for (const auto& [name, value] : fields.get_ref<const Value::object_t&>()) {
    written = written && sink.key(name) && wamp::emit_value(value, sink);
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
  if (Value details = EventVisibility::details_of(event); !details.empty()) {
    fields["details"] = std::move(details);
  }
  return fields;
}

Expected<std::string, RenderError> render(const Session& reader, const Value& fields,
                                          const Event& event) {
  const wamp::Payload payload = event.payload.view();
  auto bytes = written_in(reader.serializer, [&]<class Writer>(Writer& writer) {
    const auto part = [&](std::string_view name, std::string_view stored, std::string_view empty) {
      if (!writer.key(name)) return false;
      if (stored.empty()) return writer.encoded(empty);
      if (payload.serializer == reader.serializer) return writer.encoded(stored);
      return wamp::emit_value(payload.serializer, stored, writer);
    };
    if (event.is_corrupt) return begin_with(fields, writer) && writer.end_dictionary();
    return begin_with(fields, writer) && part("args", payload.args, Writer::kEmptyList) &&
           part("kwargs", payload.kwargs, Writer::kEmptyDictionary) && writer.end_dictionary();
  });
  const auto make_error = [&](std::string_view reason, std::string_view uri,
                              const std::string& cause) {
    return RenderError{reason,
                       {uri, fmt::format("the event with sequence {} (publication {}) {}",
                                         event.sequence, number(event.publication), cause)},
                       event.sequence};
  };
  if (!bytes) {
    return make_error("unrepresentable", realm::error::kUnrepresentable,
                      fmt::format("cannot be written in {}", wamp::name_of(reader.serializer)));
  }
  if (bytes->size() + kEnvelope > reader.max_message) {
    return make_error("too_large", realm::error::kPayloadSizeExceeded,
                      fmt::format("needs {} bytes, and its reader accepts {}",
                                  bytes->size() + kEnvelope, reader.max_message));
  }
  return std::move(*bytes);
}

bool EventList::add(const Value& fields, const Event& event) {
  auto item = render(reader_, fields, event);
  if (!item && items_.empty()) refusal_ = item.error();
  if (!item) return false;
  if (!items_.empty() && bytes_ + item->size() + kEnvelope > reader_.max_message) return false;
  bytes_ += item->size() + 1;
  items_.push_back(std::move(*item));
  const bool is_copied = event.payload.view().serializer == reader_.serializer;
  slice_cost_ += 1 + (is_copied ? 0 : event.payload.size() / kTranscodedBytesPerItem);
  return true;
}

bool EventList::end_slice() {
  return slice_cost_ >= kSliceItems && std::exchange(slice_cost_, 0) > 0;
}

std::string EventList::list() const { return list_of(reader_.serializer, items_); }

void render_list(Context& context, const Session& reader, Reply reply,
                 std::function<bool(EventList&)> add_next,
                 std::function<void(Serializer, const std::string& list)> send,
                 const Value& corrupt) {
  const std::size_t reserved = corrupt.empty() ? 0 : corrupt.dump().size() + kEnvelope;
  context.run_in_slices(reader.id, [events = EventList(reader, reserved), reply, corrupt,
                                    add_next = std::move(add_next),
                                    send = std::move(send)](const Session& session) mutable {
    while (add_next(events)) {
      if (events.end_slice()) return true;
    }
    if (const auto& error = events.refusal()) {
      Value about{{"reason", error->reason}, {"sequence", error->sequence}};
      if (!corrupt.empty()) about["corrupt"] = corrupt;
      reply.refuse(error->refusal, about);
    } else {
      send(session.serializer, events.list());
    }
    return false;
  });
}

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

}  // namespace spillway::streams
