// Events as they are stored: consecutive ones share a row of `batches`, whose key is the position
// of the last. Called inside a transaction.
//
// A row holds the records, and then the offset of each (2 bytes). A record is its checksum (8),
// publication (8), time (8) and serializer (1), the sizes of its topic, attributes, args and kwargs
// (varints), and those four. The checksum covers the rest of the record, and its seed is the
// event's position. So a record is found and checked without any other, and only in its own place.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/sqlite/events/stream_head.hpp"

namespace spillway::store::sqlite {

struct EventView {
  static EventView of(const Event& event) {
    return {event.publication, event.time, event.topic, event.attributes, event.payload.view()};
  }

  std::size_t size() const { return topic.size() + payload.size() + attributes.size(); }
  Event copy(Sequence sequence) const {
    return {sequence,
            publication,
            time,
            std::string(topic),
            wamp::OwnedPayload(payload),
            std::string(attributes)};
  }

  PublicationId publication{};
  Time time;
  std::string_view topic;
  std::string_view attributes;
  wamp::Payload payload;
};

class BatchWriter {
 public:
  // The event may stay here until flush().
  void add(Database& database, std::uint64_t position, const EventView& event);
  void flush(Database& database);

 private:
  bool has_room_for(std::size_t size) const;
  void write_row(Database& database);

  std::string records_;
  std::string offsets_;
  std::uint64_t last_ = 0;
};

// Reads one stream's events in any order, and keeps the row that it read last.
class EventCursor {
 public:
  EventCursor(Database& database, const StreamHead& head) : database_(database), head_(head) {}

  // Nullopt if the event is corrupt or missing. The view lasts until the next call.
  std::optional<EventView> at(Sequence sequence);
  // A copy of the event, which may be marked as corrupt.
  Event event_at(Sequence sequence);
  // About the size that the event had, after at() has found it corrupt.
  std::size_t size_of_corrupt(Sequence sequence) const;
  // The work so far, in rows of the usual size.
  std::uint64_t steps() const { return steps_; }

 private:
  bool load(std::uint64_t position);
  std::optional<std::size_t> offset_of(std::uint64_t position) const;
  std::optional<EventView> decode(std::uint64_t position) const;

  Database& database_;
  const StreamHead& head_;
  std::string row_;
  std::uint64_t last_ = 0;  // the row's key
  std::uint64_t steps_ = 0;
};

// Answers a query that has no filter.
Page read_events(Database& database, const StreamHead& head, const Query& query);

}  // namespace spillway::store::sqlite
