#include "store/sqlite/events/index_builder.hpp"

#include <exception>
#include <vector>

#include "base/log.hpp"
#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/events/block_summary.hpp"
#include "store/sqlite/events/index_run.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kEntriesPerStep = 2 * (kIndexLevels - 1) * kBlockEvents;

struct DamagedRun : std::exception {};

// One run that is being merged, at its next entry.
class MergeInput {
 public:
  // Starts behind the entry with the key `after`, unless that is empty.
  MergeInput(Database& database, IndexRun run, const std::string& after)
      : database_(database), chunk_(run) {
    if (!chunk_.load(database, after)) throw DamagedRun();
    next_topic();
    if (after.empty()) return;
    const std::string_view topic(after.data(), after.find('\0'));
    const auto sequence =
        boost::endian::endian_reverse(load_fixed<Sequence>(&after[topic.size() + 1]));
    while (!is_done() && chunk_.topic() < topic) next_topic();
    while (!is_done() && chunk_.topic() == topic && sequence_ <= sequence) advance();
  }

  bool is_done() const { return sequence_ == 0; }
  const std::string& topic() const { return chunk_.topic(); }
  Sequence sequence() const { return sequence_; }
  // False if the topic may have changed.
  bool advance() {
    sequence_ = chunk_.next_sequence();
    if (sequence_ != 0) return true;
    next_topic();
    return false;
  }

 private:
  void next_topic() {
    sequence_ = 0;
    while (!chunk_.next_topic()) {
      if (chunk_.is_last_chunk()) return;
      if (!chunk_.load(database_, chunk_.next_key())) throw DamagedRun();
    }
    sequence_ = chunk_.next_sequence();
  }

  Database& database_;
  ChunkReader chunk_;
  Sequence sequence_ = 0;
};

void index_block(Database& database, StreamHead& head) {
  const IndexRun run = IndexRun::containing(head, 0, head.indexed[0] + 1);
  const Sequence first = std::max(run.range.first, head.retained.first);
  BlockSummary summary;
  std::string topics;
  std::vector<std::size_t> ends;
  EventCursor cursor(database, head);
  for (Sequence sequence = first; sequence <= run.range.last; ++sequence) {
    const auto event = cursor.at(sequence);
    if (event) summary.add(event->publication, event->time);
    topics += event && is_indexable(event->topic) ? event->topic : kUnknownTopic;
    ends.push_back(topics.size());
  }
  summary.save(database, head.position(run.range.last));

  std::vector<std::pair<std::string_view, Sequence>> entries;
  entries.reserve(ends.size());
  for (std::size_t begin = 0; const std::size_t end : ends) {
    entries.emplace_back(std::string_view(topics).substr(begin, end - begin),
                         first + entries.size());
    begin = end;
  }
  const auto by_topic = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (!std::ranges::is_sorted(entries, by_topic)) std::ranges::stable_sort(entries, by_topic);
  ChunkWriter output(database, run);
  for (const auto& [topic, sequence] : entries) output.add(topic, sequence);
  output.finish();
  head.indexed[0] = run.range.last;
}

// Works on the next run of `level` until it is finished or `budget` entries are written. Returns
// how many it wrote.
std::uint64_t merge_runs(Database& database, StreamHead& head, std::size_t level,
                         std::uint64_t budget) {
  const IndexRun run = IndexRun::containing(head, level, head.indexed[level] + 1);
  ChunkWriter output(database, run);
  if (!output.resume()) throw DamagedRun();
  std::vector<MergeInput> inputs;
  for (Sequence next = std::max(run.range.first, head.retained.first); next <= run.range.last;) {
    const IndexRun input = IndexRun::containing(head, level - 1, next);
    inputs.emplace_back(database, input, output.stored_key());
    next = input.range.last + 1;
  }
  for (std::uint64_t written = 0;;) {
    // Of equal topics, the first input has the lowest sequences.
    MergeInput* least = nullptr;
    for (MergeInput& input : inputs) {
      if (!input.is_done() && (least == nullptr || input.topic() < least->topic())) least = &input;
    }
    if (least == nullptr) {
      output.finish();
      head.indexed[level] = run.range.last;
      return written;
    }
    do {
      ++written;
      if (output.add(least->topic(), least->sequence()) && written >= budget) return written;
    } while (least->advance());
  }
}

// Drops what the next run of `level` would be made from, so that it is indexed again.
void discard_inputs(Database& database, StreamHead& head, std::size_t level) {
  const Sequence kept = head.indexed[level];
  spdlog::warn("the topic index in {} is damaged, and is built again from the events",
               database.file_name());
  for (std::size_t lower = 0; lower <= level; ++lower) {
    database.run("DELETE FROM topic_chunks WHERE run BETWEEN ? AND ?",
                 IndexRun::containing(head, lower, kept + 1).id,
                 IndexRun::containing(head, lower, StreamHead::kSequenceMask).id);
    head.indexed[lower] = kept;
  }
}

}  // namespace

bool extend_index(Database& database, StreamHead& head, Sequence stored) {
  // A run whose events have all expired is never built.
  const Sequence gone = head.retained.first - 1;
  for (std::size_t level = 0; level < kIndexLevels; ++level)
    head.indexed[level] = std::max(head.indexed[level], gone - gone % IndexRun::size_at(level));

  const bool has_block = has_unindexed_block(head, stored);
  if (has_block) index_block(database, head);
  std::uint64_t merged = 0;
  for (std::size_t level = 1; level < kIndexLevels && merged < kEntriesPerStep; ++level) {
    if (head.indexed[level - 1] < head.indexed[level] + IndexRun::size_at(level)) continue;
    try {
      merged += 1 + merge_runs(database, head, level, kEntriesPerStep - merged);
    } catch (const DamagedRun&) {
      discard_inputs(database, head, level);
      return true;
    }
  }
  return has_block || merged > 0;
}

bool prune_index(Database& database, const StreamHead& head, std::uint64_t limit) {
  for (std::size_t level = 0; level < kIndexLevels && limit > 0; ++level) {
    const Sequence merged = level + 1 < kIndexLevels ? head.indexed[level + 1] : 0;
    const std::uint64_t oldest = IndexRun::containing(head, level, 1).id;
    const std::uint64_t needed =
        IndexRun::containing(head, level, std::max(merged + 1, head.retained.first)).id;
    if (needed == oldest) continue;
    limit -= database.run(
        "DELETE FROM topic_chunks WHERE rowid IN "
        "(SELECT rowid FROM topic_chunks WHERE run >= ? AND run < ? LIMIT ?)",
        oldest, needed, limit);
  }
  return limit == 0;
}

}  // namespace spillway::store::sqlite
