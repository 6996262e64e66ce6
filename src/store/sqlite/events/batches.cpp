#include "store/sqlite/events/batches.hpp"

#include "store/sqlite/events/encoding.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::store::sqlite {
namespace {

using Offset = std::uint16_t;

// With its offset, if each of its sizes takes one byte.
constexpr std::size_t kRecordOverhead = 31;
// Only a single event makes a larger row. So every offset fits its type.
constexpr std::size_t kMaxRowBytes = 60'000;
constexpr std::size_t kUsualRowBytes = 4096;
// A row fills its pages if its size and SQLite's own bytes are just under a multiple of this.
constexpr std::size_t kBytesPerPage = 4092;
constexpr std::size_t kRowOverhead = 48;

}  // namespace

void BatchWriter::add(Database& database, std::uint64_t position, const EventView& event) {
  if (position != last_ + 1 || !has_room_for(kRecordOverhead + event.size())) write_row(database);
  if (records_.empty())
    records_.reserve(std::max(kUsualRowBytes, 2 * kRecordOverhead + event.size()));
  last_ = position;
  const std::size_t start = records_.size();
  put_fixed(offsets_, static_cast<Offset>(start));

  std::array<char, 3 * sizeof(std::uint64_t) + 1> fixed{};
  store_fixed(&fixed[kChecksumBytes], number(event.publication));
  store_fixed(&fixed[2 * sizeof(std::uint64_t)], event.time.time_since_epoch().count());
  fixed.back() = static_cast<char>(wamp::index_of(event.payload.serializer));
  records_.append(fixed.data(), fixed.size());
  const std::array texts{event.topic, event.attributes, event.payload.args, event.payload.kwargs};
  for (const std::string_view text : texts) put_varint(records_, text.size());
  for (const std::string_view text : texts) records_ += text;
  write_checksum(records_, start, position);
}

void BatchWriter::flush(Database& database) {
  write_row(database);
  records_.shrink_to_fit();
}

// Small rows are quick to read. So a row ends with the first page of which it leaves little unused.
bool BatchWriter::has_room_for(std::size_t size) const {
  const std::size_t used = records_.size() + offsets_.size() + kRowOverhead;
  const std::size_t unused = kBytesPerPage - used % kBytesPerPage;
  return used + size <= kMaxRowBytes && (size < unused || unused > used / 16);
}

void BatchWriter::write_row(Database& database) {
  if (records_.empty()) return;
  records_ += offsets_;
  database.run("INSERT INTO batches VALUES (?, ?)", last_, Blob{records_});
  records_.clear();
  offsets_.clear();
}

std::optional<EventView> EventCursor::at(Sequence sequence) {
  const std::uint64_t position = head_.position(sequence);
  if (auto event = decode(position)) return event;
  return load(position) ? decode(position) : std::nullopt;
}

Event EventCursor::event_at(Sequence sequence) {
  const auto event = at(sequence);
  return event ? event->copy(sequence) : Event{.sequence = sequence, .is_corrupt = true};
}

std::size_t EventCursor::size_of_corrupt(Sequence sequence) const {
  const std::uint64_t position = head_.position(sequence);
  const auto start = offset_of(position);
  const std::size_t end = offset_of(position + 1).value_or(row_.size());
  return start && end > *start + kRecordOverhead ? end - *start - kRecordOverhead : 0;
}

bool EventCursor::load(std::uint64_t position) {
  ++steps_;
  if (database_.is_known_damaged(position)) return false;
  try {
    Rows row = database_.query(
        "SELECT position, events FROM batches WHERE position >= ? ORDER BY position LIMIT 1",
        position);
    if (!row.next() || row.count(0) == last_) return false;
    last_ = row.count(0);
    row_ = row.bytes(1);
    steps_ += row_.size() / kUsualRowBytes;
    return true;
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::damage) throw;
    database_.note_damage(position);
    return false;
  }
}

std::optional<std::size_t> EventCursor::offset_of(std::uint64_t position) const {
  if (position > last_ || last_ - position >= row_.size() / kRecordOverhead) return std::nullopt;
  const std::size_t offset =
      load_fixed<Offset>(&row_[row_.size() - sizeof(Offset) * (last_ - position + 1)]);
  return offset < row_.size() ? std::optional(offset) : std::nullopt;
}

std::optional<EventView> EventCursor::decode(std::uint64_t position) const {
  const auto offset = offset_of(position);
  if (!offset) return std::nullopt;
  const std::string_view bytes = std::string_view(row_).substr(*offset);
  Decoder record(bytes);
  record.bytes(kChecksumBytes);
  EventView event{PublicationId{record.fixed<std::uint64_t>()},
                  Time{Time::duration{record.fixed<std::int64_t>()}}};
  const auto serializer = record.fixed<std::uint8_t>();
  const std::array sizes{record.varint(), record.varint(), record.varint(), record.varint()};
  event.topic = record.bytes(sizes[0]);
  event.attributes = record.bytes(sizes[1]);
  event.payload.args = record.bytes(sizes[2]);
  event.payload.kwargs = record.bytes(sizes[3]);
  if (serializer >= wamp::kSerializers.size() ||
      !checked(bytes.substr(0, bytes.size() - record.rest().size()), position)) {
    return std::nullopt;
  }
  event.payload.serializer = wamp::kSerializers[serializer];
  return event;
}

Page read_events(Database& database, const StreamHead& head, const Query& query) {
  Page page{{}, head.retained};
  const SequenceRange range = intersection(query.range, head.retained);
  if (is_empty(range)) return page;
  const std::uint64_t count = std::min(query.limit.count, range.last - range.first + 1);
  EventCursor cursor(database, head);
  for (std::size_t done = 0, bytes = 0; done < count && bytes < query.limit.bytes; ++done) {
    page.events.push_back(cursor.event_at(query.reverse ? range.last - done : range.first + done));
    bytes += page.events.back().size();
  }
  return page;
}

}  // namespace spillway::store::sqlite
