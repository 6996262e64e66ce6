#include "store/sqlite/events/stream_head.hpp"

#include "base/log.hpp"
#include "store/sqlite/events/encoding.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kMaxStreams = (1U << (63 - StreamHead::kSequenceBits)) - 1;

std::uint64_t head_checksum(const StreamHead& head, std::string_view stream,
                            std::string_view indexed) {
  return checksum_of_numbers(checksum_of(stream, checksum_of(indexed)), head.id,
                             head.retained.first, head.retained.last, head.bytes);
}

StreamHead head_in(const Rows& row) {
  StreamHead head{row.count(0), {row.count(2), row.count(3)}, row.count(4)};
  if (head_checksum(head, row.bytes(1), row.bytes(5)) != row.count(6))
    throw DamagedRecord("the record of stream " + quote(row.bytes(1)));
  Decoder indexed(row.bytes(5));
  for (Sequence& last : head.indexed) last = indexed.fixed<Sequence>();
  return head;
}

}  // namespace

StreamHead StreamHead::load(Database& database, const std::string& stream) {
  Rows row = database.query("SELECT * FROM streams WHERE name = ?", stream);
  return row.next() ? head_in(row) : StreamHead{};
}

// A stream that could not be found by its name would seem empty, and start again.
void StreamHead::check_all(Database& database) {
  for (Rows rows = database.query("SELECT * FROM streams NOT INDEXED"); rows.next();) {
    const std::string name(rows.bytes(1));
    if (head_in(rows).id != load(database, name).id)
      throw DamagedRecord("the name of stream " + quote(name));
  }
}

std::vector<std::string> StreamHead::names(Database& database) {
  std::vector<std::string> found;
  for (Rows rows = database.query("SELECT name FROM streams NOT INDEXED"); rows.next();)
    found.emplace_back(rows.bytes(0));
  return found;
}

void StreamHead::insert(Database& database, const std::string& stream) {
  database.run("INSERT INTO streams (name, first, last, bytes) VALUES (?, 1, 0, 0)", stream);
  id = database.count("SELECT last_insert_rowid()");
  if (id > kMaxStreams) throw DatabaseError("it has held too many streams");
}

void StreamHead::save(Database& database, const std::string& stream) const {
  std::string levels;
  for (const Sequence last : indexed) put_fixed(levels, last);
  database.run(
      "UPDATE streams SET first = ?, last = ?, bytes = ?, levels = ?, checksum = ? WHERE id = ?",
      retained.first, retained.last, bytes, Blob{levels}, head_checksum(*this, stream, levels), id);
}

}  // namespace spillway::store::sqlite
