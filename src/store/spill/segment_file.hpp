// The format of spill files, and blocking I/O on them. Only the spill thread does that I/O.
//
// A file starts with the 8 bytes "SPWSPL01", whose digits are the format version, followed by
// records. A record is the frame's size (4 bytes), its kind (1 byte), and its bytes. A process
// never reads the files of an earlier one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"
#include "store/data_directory.hpp"
#include "store/spill/block_writer.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::store {

inline constexpr std::string_view kSegmentExtension = ".spill";
inline constexpr std::size_t kRecordHeader = 5;

inline std::uint64_t record_size(const Frame& frame) { return kRecordHeader + frame.size(); }

// Whole, consecutive records of one segment. Offsets count from its first record.
struct Run {
  std::uint32_t begin;
  std::uint32_t end;
};

// The spill log's interface to the disk. Segments are identified by a number.
class SegmentFiles {
 public:
  virtual ~SegmentFiles() = default;
  virtual std::optional<Failure> write(std::uint64_t segment, std::uint64_t offset,
                                       std::span<const FrameRef> frames, WritePath path) = 0;
  // Reads from the start of `runs` until it has about `bytes`, and at least one frame.
  virtual Expected<std::vector<FrameRef>> read(std::uint64_t segment, std::span<const Run> runs,
                                               std::size_t bytes) = 0;
  virtual void remove(std::uint64_t segment) = 0;
};

// Keeps no file open between calls, so any number of segments needs only one descriptor.
class DiskSegmentFiles : public SegmentFiles {
 public:
  explicit DiskSegmentFiles(DataDirectory& directory) : directory_(directory) {}

  std::optional<Failure> write(std::uint64_t segment, std::uint64_t offset,
                               std::span<const FrameRef> frames, WritePath path) override;
  Expected<std::vector<FrameRef>> read(std::uint64_t segment, std::span<const Run> runs,
                                       std::size_t bytes) override;
  void remove(std::uint64_t segment) override;

 private:
  std::filesystem::path path_of(std::uint64_t segment) const;
  Failure failure(std::string_view action, std::uint64_t segment, std::string_view cause) const;

  DataDirectory& directory_;
  std::unique_ptr<BlockWriter::Block> block_;  // for writing
  std::string buffer_;                         // for reading
};

}  // namespace spillway::store
