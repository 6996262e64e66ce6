// The format of the topic index. Called inside a transaction.
//
// The index is made of runs. A run lists the sequences of a fixed range of events, sorted by topic.
// A run of level 0 covers one block, and eight runs are merged into one of the next level. So an
// append never touches a page of the index at random, and a lookup needs a few dozen seeks at most.
//
// A run is a series of chunks in `topic_chunks`, each under the key of its last entry. A chunk is
// its checksum, a flag, the key of the chunk before it, and its topics. A topic is the size that it
// shares with the one before, the size of the rest, the rest, the steps between its sequences, and
// a zero. Since a chunk vouches for its whole range of keys, damage cannot hide an entry.
#pragma once

#include <optional>
#include <string>

#include "store/sqlite/events/encoding.hpp"
#include "store/sqlite/events/stream_head.hpp"

namespace spillway::store::sqlite {

struct IndexRun {
  static constexpr Sequence size_at(std::size_t level) { return kBlockEvents << (3 * level); }
  static IndexRun containing(const StreamHead& head, std::size_t level, Sequence sequence);
  // The finished run to search for this sequence, if there is one.
  static std::optional<IndexRun> best_for(const StreamHead& head, Sequence sequence);

  std::uint64_t id = 0;  // ascends with the range, within one level of one stream
  SequenceRange range;
};

// The topic under which corrupt events are listed. Every filter selects them.
inline constexpr std::string_view kUnknownTopic;

// Keys sort by topic, and then by sequence.
std::string index_key(std::string_view topic, Sequence sequence);
// Whether a topic keeps that order. Every URI does.
bool is_indexable(std::string_view topic);

// Reads the entries of one chunk at a time.
class ChunkReader {
 public:
  explicit ChunkReader(IndexRun run) : run_(run) {}

  // Loads the chunk that has the place of `key`. False if it is damaged or missing.
  bool load(Database& database, std::string_view key);

  const IndexRun& run() const { return run_; }
  const std::string& key() const { return key_; }
  // A key that belongs to the next chunk.
  std::string next_key() const { return key_ + '\0'; }
  bool is_last_chunk() const;
  bool run_has_unknown_topics() const { return has_unknown_; }

  // Skips what is left of the current topic. False at the end of the chunk.
  bool next_topic();
  const std::string& topic() const { return topic_; }
  // Zero at the end of the topic.
  Sequence next_sequence() {
    Decoder entries(std::string_view(bytes_).substr(next_));
    const std::uint64_t step = entries.varint();
    next_ = bytes_.size() - entries.rest().size();
    is_in_topic_ = step != 0;
    return is_in_topic_ ? sequence_ += step : 0;
  }

 private:
  IndexRun run_;
  std::string key_;
  std::string bytes_;
  std::size_t next_ = 0;
  bool has_unknown_ = false;
  bool is_in_topic_ = false;
  std::string topic_;
  Sequence sequence_ = 0;
};

// Writes a run, whose entries must come in the order of their keys.
class ChunkWriter {
 public:
  ChunkWriter(Database& database, IndexRun run) : database_(database), run_(run) {}

  // Goes on behind the chunks that the run already has. False if the last of them is damaged.
  bool resume();
  // The key of the last chunk that is stored.
  const std::string& stored_key() const { return stored_key_; }
  // True if this entry filled a chunk. Only then may the work be left for later.
  bool add(std::string_view topic, Sequence sequence);
  void finish();

 private:
  void write_chunk(std::string key);

  Database& database_;
  const IndexRun run_;
  std::string stored_key_;
  bool has_unknown_ = false;
  std::string entries_;
  std::string topic_;
  Sequence sequence_ = 0;
};

}  // namespace spillway::store::sqlite
