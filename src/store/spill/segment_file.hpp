// The format of spill files, and blocking I/O on them. Only the spill thread does that I/O.
//
// A file starts with the 8 bytes "SPWSPL02", whose digits are the format version, followed by
// records. A record is the frame's size (4 bytes) and kind (1 byte), those five bytes inverted, a
// checksum (4 bytes), and the frame's bytes. The checksum covers the size, kind and bytes, and the
// record's place. Either copy of the size and kind will do, and the pair marks where a record
// starts after a damaged stretch. A process never reads the files of an earlier one.
//
// A frame with a base is a head record. Its kind has the top bit set, and its bytes are the offset
// of the base's record in the same segment (4 bytes), the size of the tail (4 bytes), and the head.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"
#include "store/data_directory.hpp"
#include "store/spill/block_writer.hpp"
#include "store/spill/frame_cache.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::store {

inline constexpr std::string_view kSegmentExtension = ".spill";
inline constexpr std::size_t kRecordHeader = 14;

// Without the record of the frame's base.
std::uint64_t record_size(const Frame& frame);
// What to write for a frame whose base's record is at `base_offset`.
FrameRef head_record(const Frame& frame, std::uint32_t base_offset);

// Whole, consecutive records of one segment. Offsets count from its first record, and compaction
// does not change them.
struct Run {
  std::uint32_t size() const { return end - begin; }

  std::uint32_t begin;
  std::uint32_t end;
};

// The start of a run that cannot be read.
struct Damage {
  std::uint32_t bytes = 0;
  std::optional<FrameKind> kind;  // set if it is known to be one record
};

// The spill log's interface to the disk. Segments are identified by a number.
class SegmentFiles {
 public:
  virtual ~SegmentFiles() = default;
  // No frame may have a base: see head_record().
  virtual std::optional<Failure> write(std::uint64_t segment, std::uint64_t offset,
                                       std::span<const FrameRef> frames, WritePath path) = 0;
  // Reads from the start of `runs` until it has about `bytes`, and at least one frame. It stops
  // before a damaged record, and fails if that is the first.
  virtual Expected<std::vector<FrameRef>> read(std::uint64_t segment, std::span<const Run> runs,
                                               std::size_t bytes) = 0;
  // For a run that could not be read. Nullopt if the cause is not damage to its bytes.
  virtual std::optional<Damage> measure_damage(std::uint64_t segment, Run run) = 0;
  // Frees all but `live`, which are ascending and disjoint. The segment can then only be read.
  virtual std::optional<Failure> compact(std::uint64_t segment, std::span<const Run> live) = 0;
  virtual void remove(std::uint64_t segment) = 0;
};

// Keeps no file open between calls, so any number of segments needs only one descriptor.
class DiskSegmentFiles : public SegmentFiles {
 public:
  explicit DiskSegmentFiles(DataDirectory& directory);

  std::optional<Failure> write(std::uint64_t segment, std::uint64_t offset,
                               std::span<const FrameRef> frames, WritePath path) override;
  Expected<std::vector<FrameRef>> read(std::uint64_t segment, std::span<const Run> runs,
                                       std::size_t bytes) override;
  std::optional<Damage> measure_damage(std::uint64_t segment, Run run) override;
  std::optional<Failure> compact(std::uint64_t segment, std::span<const Run> live) override;
  void remove(std::uint64_t segment) override;

 private:
  class Reader;

  // In a compacted file, the records from `offset` up to the next piece's are at `position`.
  struct Piece {
    std::uint32_t offset;
    std::uint32_t position;
  };

  std::uint32_t position_of(std::uint64_t segment, std::uint32_t offset) const;
  std::uint64_t seed_of(std::uint64_t segment, std::uint64_t offset) const;
  BlockWriter::Block& block();
  std::filesystem::path path_of(std::uint64_t segment) const;
  Failure failure(std::string_view action, std::uint64_t segment, std::string_view cause) const;

  DataDirectory& directory_;
  const std::uint64_t salt_;                   // so that no event can hold what passes for a record
  std::unique_ptr<BlockWriter::Block> block_;  // for writing
  std::string buffer_;                         // for reading
  FrameCache cache_;
  std::map<std::uint64_t, std::vector<Piece>> pieces_;  // by segment, of the compacted ones
};

}  // namespace spillway::store
