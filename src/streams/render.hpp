// Encodes stored events in a reader's serializer. A payload that was stored in that serializer is
// copied unchanged. Called on the realm's thread.
#pragma once

#include <string>
#include <vector>

#include "streams/context.hpp"

namespace spillway::streams {

// Why a reader cannot receive an event.
struct RenderError {
  std::string_view reason;  // for a gap notice
  WampError refusal;        // for a call
  Sequence sequence = 0;
};

// {stream, sequence, publication, topic, time_ms}, and the details if there are any.
Value fields_of(const std::string& stream, const Event& event);

// Encodes one dictionary: the fields, plus the event's `args` and `kwargs` unless it is corrupt.
Expected<std::string, RenderError> render(const Session& reader, const Value& fields,
                                          const Event& event);

// The encoded events of one result, as many as the reader's size limit allows.
class EventList {
 public:
  // The answer takes `reserved` bytes besides the list.
  EventList(const Session& reader, std::size_t reserved) : reader_(reader), bytes_(reserved) {}

  // False if the list must end before this event.
  bool add(const Value& fields, const Event& event);
  // Set if even the first event could not be added. A later event that fails is reported when it is
  // the first of the next result.
  const std::optional<RenderError>& refusal() const { return refusal_; }

  // True once each time that enough has been added for one loop turn.
  bool end_slice();

  // The list, encoded.
  std::string list() const;

 private:
  const Session& reader_;
  std::vector<std::string> items_;
  std::size_t bytes_;
  std::size_t slice_cost_ = 0;  // in small events
  std::optional<RenderError> refusal_;
};

// Calls `add_next` until it returns false, over several loop turns if the list is long. Then calls
// `send` with the encoded list, or sends ERROR if even the first event did not fit. `corrupt` is
// the list of CorruptEvents that either answer carries.
void render_list(Context& context, const Session& reader, Reply reply,
                 std::function<bool(EventList&)> add_next,
                 std::function<void(Serializer, const std::string& list)> send,
                 const Value& corrupt = {});

// These take and return encoded values.
std::string list_of(Serializer serializer, const std::vector<std::string>& items);
std::string dictionary_of(Serializer serializer, const Value& fields, std::string_view key,
                          std::string_view value);

}  // namespace spillway::streams
