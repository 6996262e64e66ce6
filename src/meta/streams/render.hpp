// Writes stored events in a reader's serializer. A payload that is in it already passes through as
// its sender's bytes. Any thread may call these.
#pragma once

#include <string>
#include <vector>

#include "meta/streams/vocabulary.hpp"

namespace spillway::meta::streams {

// Why a reader cannot take an event.
struct Unfit {
  std::string_view reason;  // for a gap notice
  Refusal refusal;          // for a call
};

// {stream, sequence, publication, topic, time_ms}, and the details if there are any.
Value fields_of(const std::string& stream, const Event& event);

// One dictionary: the fields, with the event's `args` and `kwargs`.
Expected<std::string, Unfit> render(const Session& reader, const Value& fields, const Event& event);

// Rendered events for one answer, as many as its reader's size limit allows.
class EventList {
 public:
  explicit EventList(const Session& reader) : reader_(reader) {}

  // False if the list must end before this event.
  bool add(const Value& fields, const Event& event);
  // Where even the first could not be added. A later one is the first of the next answer.
  const std::optional<Refusal>& refusal() const { return refusal_; }

  // The list, encoded.
  std::string list() const;

 private:
  const Session& reader_;
  std::vector<std::string> items_;
  std::size_t bytes_ = 0;
  std::optional<Refusal> refusal_;
};

// These take and give encoded values.
std::string list_of(Serializer serializer, const std::vector<std::string>& items);
std::string dictionary_of(Serializer serializer, const Value& fields, std::string_view key,
                          std::string_view value);

}  // namespace spillway::meta::streams
