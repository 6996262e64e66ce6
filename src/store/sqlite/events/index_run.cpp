#include "store/sqlite/events/index_run.hpp"

#include <utility>

namespace spillway::store::sqlite {
namespace {

constexpr std::size_t kChunkBytes = 1900;  // two fit a page
constexpr unsigned kLevelShift = 44;
// The key of a run's last chunk. No UTF-8 text has this byte.
constexpr std::string_view kEndKey = "\xff";

}  // namespace

IndexRun IndexRun::containing(const StreamHead& head, std::size_t level, Sequence sequence) {
  const Sequence size = size_at(level);
  const std::uint64_t ordinal = (sequence - 1) / size;
  return {head.position(level << kLevelShift | ordinal),
          {ordinal * size + 1, (ordinal + 1) * size}};
}

std::optional<IndexRun> IndexRun::best_for(const StreamHead& head, Sequence sequence) {
  for (std::size_t level = kIndexLevels; level-- > 0;) {
    if (sequence <= head.indexed[level]) return containing(head, level, sequence);
  }
  return std::nullopt;
}

std::string index_key(std::string_view topic, Sequence sequence) {
  std::string key(topic);
  key.push_back('\0');
  put_fixed(key, boost::endian::endian_reverse(sequence));
  return key;
}

bool is_indexable(std::string_view topic) {
  return !topic.starts_with(kEndKey) && topic.find('\0') == std::string_view::npos;
}

bool ChunkReader::load(Database& database, std::string_view key) {
  try {
    Rows row = database.query(
        "SELECT last, entries FROM topic_chunks WHERE run = ? AND last >= ? ORDER BY last LIMIT 1",
        run_.id, Blob{key});
    if (!row.next()) return false;
    key_ = row.bytes(0);
    bytes_ = row.bytes(1);
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::damage) throw;
    return false;
  }
  const auto contents = checked(bytes_, checksum_of(key_, run_.id));
  if (!contents) return false;
  Decoder chunk(*contents);
  has_unknown_ = chunk.varint() != 0;
  const std::string_view previous = chunk.bytes(chunk.varint());
  next_ = bytes_.size() - chunk.rest().size();
  is_in_topic_ = false;
  return (previous.empty() || previous < key) && key <= key_;
}

bool ChunkReader::is_last_chunk() const { return key_ == kEndKey; }

bool ChunkReader::next_topic() {
  // No other byte of a varint is zero.
  if (is_in_topic_) next_ = std::min(bytes_.find('\0', next_), bytes_.size() - 1) + 1;
  is_in_topic_ = next_ < bytes_.size();
  if (!is_in_topic_) return false;
  Decoder entries(std::string_view(bytes_).substr(next_));
  topic_.erase(std::min<std::uint64_t>(entries.varint(), topic_.size()));
  topic_ += entries.bytes(entries.varint());
  next_ = bytes_.size() - entries.rest().size();
  sequence_ = run_.range.first - 1;
  return true;
}

bool ChunkWriter::resume() {
  {
    Rows row = database_.query(
        "SELECT last FROM topic_chunks WHERE run = ? ORDER BY last DESC LIMIT 1", run_.id);
    if (!row.next()) return true;
    stored_key_ = row.bytes(0);
  }
  ChunkReader last(run_);
  if (!last.load(database_, stored_key_)) return false;
  has_unknown_ = last.run_has_unknown_topics();
  return !last.is_last_chunk();
}

bool ChunkWriter::add(std::string_view topic, Sequence sequence) {
  if (entries_.empty() || topic != topic_) {
    std::size_t shared = 0;
    if (!entries_.empty()) {
      entries_.push_back('\0');
      shared = static_cast<std::size_t>(std::ranges::mismatch(topic, topic_).in1 - topic.begin());
    }
    put_varint(entries_, shared);
    put_varint(entries_, topic.size() - shared);
    entries_ += topic.substr(shared);
    topic_ = topic;
    sequence_ = run_.range.first - 1;
    has_unknown_ = has_unknown_ || topic == kUnknownTopic;
  }
  put_varint(entries_, sequence - std::exchange(sequence_, sequence));
  if (entries_.size() < kChunkBytes) return false;
  write_chunk(index_key(topic, sequence));
  return true;
}

void ChunkWriter::finish() { write_chunk(std::string(kEndKey)); }

void ChunkWriter::write_chunk(std::string key) {
  std::string chunk(kChecksumBytes, '\0');
  put_varint(chunk, has_unknown_ ? 1 : 0);
  put_varint(chunk, stored_key_.size());
  chunk += stored_key_;
  if (!entries_.empty()) (chunk += entries_).push_back('\0');
  write_checksum(chunk, 0, checksum_of(key, run_.id));
  database_.run("INSERT OR REPLACE INTO topic_chunks VALUES (?, ?, ?)", run_.id, Blob{key},
                Blob{chunk});
  stored_key_ = std::move(key);
  entries_.clear();
}

}  // namespace spillway::store::sqlite
