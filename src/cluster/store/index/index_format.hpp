// The records of a stream's index by topic. Any thread may use them.
//
// A block has the topics of a run of events. A summary of level 1 says which of `fan_out` blocks
// have each key, one of level 2 says that for `fan_out` times as many, and so on. A summary is
// split by key into as many parts as it covers blocks, so that every record is about as large as a
// block. The records depend only on the events, so it does no harm if two nodes write the same one.
#pragma once

#include <span>
#include <vector>

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

inline constexpr unsigned kSummaryLevels = 3;

// Part of the stored format. Tests make it small.
struct IndexShape {
  std::uint64_t block_size = 1024;
  std::uint64_t fan_out = 16;

  std::uint64_t block_of(Sequence sequence) const { return (sequence - 1) / block_size; }
  SequenceRange range_of(std::uint64_t block) const {
    return {block * block_size + 1, (block + 1) * block_size};
  }
  // How many blocks a summary of that level covers. Level 0 is a single block.
  std::uint64_t blocks_at(unsigned level) const {
    return level == 0 ? 1 : fan_out * blocks_at(level - 1);
  }
};

// A hash of a whole topic, or of one component and its position.
using TopicKey = std::uint32_t;

// Some keys that every topic which passes the filter has. There may be none.
std::vector<TopicKey> keys_required_by(const TopicFilter& filter);

class TopicBlock {
 public:
  explicit TopicBlock(std::size_t size) : slots_(size) {}
  static std::optional<TopicBlock> decode(std::string_view bytes, std::size_t size);
  // Leaves out the topics that would take it past `max_bytes`. Readers get those from the events.
  std::string encode(std::size_t max_bytes) const;

  std::size_t bytes() const { return slots_.size() * sizeof(Slot) + text_.size(); }
  // Whether it has the event's topic, or knows that the event is corrupt.
  bool knows(std::size_t slot) const { return slots_[slot].size != 0 || slots_[slot].is_corrupt; }
  bool knows_all() const { return known_ == slots_.size(); }
  // Empty if it is unknown, or the event is corrupt.
  std::string_view topic(std::size_t slot) const {
    return std::string_view(text_).substr(slots_[slot].offset, slots_[slot].size);
  }
  // An empty topic marks the event as corrupt, which encode() does not keep.
  void set(std::size_t slot, std::string_view topic);

  // Sorted. Nullopt if it lacks a topic.
  std::optional<std::vector<TopicKey>> keys() const;

 private:
  struct Slot {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
    bool is_corrupt = false;
  };

  std::vector<Slot> slots_;
  std::string text_;
  std::size_t known_ = 0;
};

// One part of a summary. Blocks are numbered from the summary's first.
class SummaryPart {
 public:
  static std::optional<SummaryPart> decode(std::string_view bytes);
  std::string encode() const;

  // These three need a sort() afterwards. `parts` are the `fan_out` parts into which the child's
  // keys go, and `stride` is how many parts the child's level has.
  static void add_block(std::span<SummaryPart> parts, std::uint64_t block, const TopicBlock& child);
  static void add_part(std::span<SummaryPart> parts, std::uint64_t first_block,
                       std::uint64_t stride, const SummaryPart& child);
  // Marks blocks that may have any key.
  static void add_unknown(std::span<SummaryPart> parts, std::uint64_t first_block,
                          std::uint64_t count);
  void sort();

  std::size_t bytes() const { return (entries_.size() + unknown_.size()) * sizeof(std::uint64_t); }
  // The blocks that may have the key, sorted.
  std::vector<std::uint64_t> blocks_with(TopicKey key) const;

 private:
  std::vector<std::uint64_t> entries_;  // a key in the high bits, and a block in the low ones
  std::vector<std::uint64_t> unknown_;
};

// The index is complete for the first `blocks` blocks. NATS loses only the end of a stream, so that
// holds for as long as their last event's message has this checksum.
struct Checkpoint {
  std::uint64_t blocks = 0;
  std::uint64_t checksum = 0;

  auto fields() { return std::tie(blocks, checksum); }
  bool operator==(const Checkpoint&) const = default;
};

// Adds the newest, and thins out the others, so that their distances grow with their age.
void add_checkpoint(std::vector<Checkpoint>& checkpoints, Checkpoint newest);

}  // namespace spillway::cluster::jetstore
