#include "store/spill/segment_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "base/checksum.hpp"
#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::store {
namespace {

constexpr std::string_view kFileHeader = "SPWSPL02";
constexpr std::uint8_t kHeadFlag = 0x80;
constexpr std::size_t kCopyBytes = std::size_t{1} << 20;

// The size and kind of a record.
struct RecordShape {
  static constexpr std::size_t kBytes = 5;

  // `inverted` selects the second copy.
  static RecordShape in(const char* header, bool inverted) {
    const char* bytes = header + (inverted ? kBytes : 0);
    RecordShape shape{0, static_cast<FrameKind>(inverted ? ~bytes[kBytes - 1] : bytes[kBytes - 1])};
    std::memcpy(&shape.size, bytes, sizeof shape.size);
    if (inverted) shape.size = ~shape.size;
    return shape;
  }
  bool operator==(const RecordShape&) const = default;

  std::uint32_t size = 0;
  FrameKind kind = FrameKind::reply;
};

// Nullopt if the two copies differ.
std::optional<RecordShape> agreed_shape(const char* header) {
  const RecordShape shape = RecordShape::in(header, false);
  return shape == RecordShape::in(header, true) ? std::optional(shape) : std::nullopt;
}

std::uint32_t record_checksum(std::string_view bytes, FrameKind kind, std::uint64_t seed) {
  return static_cast<std::uint32_t>(
      checksum_of(bytes, seed ^ std::uint64_t{static_cast<std::uint8_t>(kind)} << 56U));
}

bool passes_checksum(const char* header, std::string_view bytes, FrameKind kind,
                     std::uint64_t seed) {
  const std::uint32_t checksum = record_checksum(bytes, kind, seed);
  return std::memcmp(header + 2 * RecordShape::kBytes, &checksum, sizeof checksum) == 0;
}

// The start of a head record's bytes.
struct BaseReference {
  std::uint32_t offset;
  std::uint32_t tail_size;
};

FrameKind toggle_head_flag(FrameKind kind) {
  return static_cast<FrameKind>(static_cast<std::uint8_t>(kind) ^ kHeadFlag);
}
bool is_spillable(FrameKind kind) { return kind <= FrameKind::gap_notices_off; }
bool is_head(FrameKind kind) { return is_spillable(toggle_head_flag(kind)); }

bool read_records(const Descriptor& file, char* data, std::size_t size, std::uint64_t offset) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::pread(file.get(), data + done, size - done,
                                  static_cast<off_t>(kFileHeader.size() + offset + done));
    if (count == 0) errno = ENODATA;
    if (count <= 0 && errno != EINTR) return false;
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

bool put_record(BlockWriter& writer, const Frame& frame, std::uint64_t seed) {
  constexpr std::size_t kShape = RecordShape::kBytes;
  const auto size = static_cast<std::uint32_t>(frame.size());
  const std::uint32_t checksum = record_checksum(frame.bytes(), frame.kind(), seed);
  std::array<char, kRecordHeader> header{};
  std::memcpy(header.data(), &size, sizeof size);
  header[kShape - 1] = static_cast<char>(frame.kind());
  for (std::size_t at = 0; at < kShape; ++at) header[kShape + at] = static_cast<char>(~header[at]);
  std::memcpy(&header[2 * kShape], &checksum, sizeof checksum);
  return writer.put({header.data(), header.size()}) && writer.put(frame.bytes());
}

}  // namespace

std::uint64_t record_size(const Frame& frame) {
  return kRecordHeader + (frame.has_base() ? sizeof(BaseReference) : 0) + frame.parts().head.size();
}

FrameRef head_record(const Frame& frame, std::uint32_t base_offset) {
  const auto [head, tail] = frame.parts();
  const BaseReference base{base_offset, static_cast<std::uint32_t>(tail.size())};
  FrameRef record = Frame::allocate(sizeof base + head.size(), {toggle_head_flag(frame.kind())});
  std::memcpy(record->data(), &base, sizeof base);
  std::ranges::copy(head, record->data() + sizeof base);
  return record;
}

// One call of read() or measure_damage().
class DiskSegmentFiles::Reader {
 public:
  Reader(DiskSegmentFiles& files, const Descriptor& file, std::uint64_t segment, std::size_t bytes)
      : files_(files), file_(file), segment_(segment), bytes_(std::max(bytes, kRecordHeader)) {}

  Expected<std::vector<FrameRef>> read(std::span<const Run> runs) {
    // One read covers the runs, and any records of other backlogs between them.
    std::string& buffer = files_.buffer_;
    const std::size_t start = position_of(runs.front().begin);
    buffer.resize(std::min(bytes_, position_of(runs.back().begin) + runs.back().size() - start));
    if (!read_records(file_, buffer.data(), buffer.size(), start)) return failure(errno_text());

    std::vector<FrameRef> frames;
    for (Run run : runs) {
      for (std::size_t at = position_of(run.begin) - start; run.size() > 0;) {
        const bool has_header = at + kRecordHeader <= buffer.size();
        const auto shape = has_header ? agreed_shape(&buffer[at]) : std::nullopt;
        const bool is_buffered = shape && at + kRecordHeader + shape->size <= buffer.size();
        if (!frames.empty() && !is_buffered) return frames;
        const std::size_t bases_before = base_bytes_;
        auto frame = is_buffered ? copy(&buffer[at], *shape, run.begin) : load(run.begin);
        if (frame && is_head((*frame)->kind())) frame = attach_base(**frame);
        if (frame && (!is_spillable((*frame)->kind()) || record_size(**frame) > run.size()))
          frame = damaged();
        if (!frame && frames.empty()) return frame.error();
        if (!frame) return frames;
        const std::size_t size = record_size(**frame);
        // A base that is one too many waits in the cache for the next read.
        if (base_bytes_ > bytes_ && base_bytes_ > bases_before && !frames.empty()) return frames;
        frames.push_back(std::move(*frame));
        at += size;
        run.begin += static_cast<std::uint32_t>(size);
      }
    }
    return frames;
  }

  std::optional<Damage> measure_damage(Run run) {
    if (read({&run, 1}) || !has_met_damage_) return std::nullopt;
    std::array<char, kRecordHeader> header{};
    if (!read_records(file_, header.data(), header.size(), position_of(run.begin))) return {};
    if (const auto shape = agreed_shape(header.data());
        shape && kRecordHeader + shape->size <= run.size()) {
      return Damage{static_cast<std::uint32_t>(kRecordHeader + shape->size),
                    is_head(shape->kind) ? toggle_head_flag(shape->kind) : shape->kind};
    }
    std::string& window = files_.buffer_;
    for (std::uint32_t skipped = 1; skipped + kRecordHeader <= run.size();) {
      window.resize(std::min<std::size_t>(kCopyBytes, run.size() - skipped));
      if (!read_records(file_, window.data(), window.size(), position_of(run.begin) + skipped))
        return {};
      for (std::size_t at = 0; at + kRecordHeader <= window.size(); ++at, ++skipped) {
        if (agreed_shape(&window[at]) && load(run.begin + skipped)) return Damage{skipped};
      }
    }
    return Damage{run.size()};
  }

 private:
  Expected<FrameRef> copy(const char* header, RecordShape shape, std::uint32_t offset) {
    const std::string_view bytes(header + kRecordHeader, shape.size);
    if (!passes_checksum(header, bytes, shape.kind, files_.seed_of(segment_, offset)))
      return damaged();
    return Frame::copy_of(bytes, {shape.kind});
  }

  // Reads one record by itself, unless a backlog has it in memory.
  Expected<FrameRef> load(std::uint32_t offset) {
    if (FrameRef cached = files_.cache_.find({segment_, offset})) return cached;
    const std::size_t position = position_of(offset);
    std::array<char, kRecordHeader> header{};
    if (!read_records(file_, header.data(), header.size(), position)) return failure(errno_text());
    const auto file_size = static_cast<std::uint64_t>(::lseek(file_.get(), 0, SEEK_END));
    for (const bool inverted : {false, true}) {
      if (inverted && agreed_shape(header.data())) break;
      const RecordShape shape = RecordShape::in(header.data(), inverted);
      if (kFileHeader.size() + position + kRecordHeader + shape.size > file_size) continue;
      FrameRef frame = Frame::allocate(shape.size, {shape.kind});
      if (!read_records(file_, frame->data(), shape.size, position + kRecordHeader))
        return failure(errno_text());
      if (!passes_checksum(header.data(), frame->bytes(), shape.kind,
                           files_.seed_of(segment_, offset))) {
        continue;
      }
      files_.cache_.insert({segment_, offset}, frame);
      return frame;
    }
    return damaged();
  }

  Expected<FrameRef> attach_base(const Frame& record) {
    BaseReference reference{};
    if (record.size() < sizeof reference) return damaged();
    std::memcpy(&reference, record.bytes().data(), sizeof reference);
    const auto base = load(reference.offset);
    if (!base) return base.error();
    if (reference.tail_size == 0 || reference.tail_size > (*base)->size()) return damaged();
    if (std::exchange(last_base_, *base) != *base) base_bytes_ += (*base)->size();
    return Frame::with_base(record.bytes().substr(sizeof reference), *base, reference.tail_size,
                            {toggle_head_flag(record.kind())});
  }

  std::size_t position_of(std::uint32_t offset) const {
    return files_.position_of(segment_, offset);
  }
  Failure failure(std::string_view cause) const { return files_.failure("read", segment_, cause); }
  Failure damaged() {
    has_met_damage_ = true;
    return failure("a record is damaged");
  }

  DiskSegmentFiles& files_;
  const Descriptor& file_;
  const std::uint64_t segment_;
  const std::size_t bytes_;
  FrameRef last_base_;
  std::size_t base_bytes_ = 0;  // of the bases of the frames so far
  bool has_met_damage_ = false;
};

DiskSegmentFiles::DiskSegmentFiles(DataDirectory& directory)
    : directory_(directory), salt_(std::random_device()()) {}

std::optional<Failure> DiskSegmentFiles::write(std::uint64_t segment, std::uint64_t offset,
                                               std::span<const FrameRef> frames, WritePath path) {
  const bool is_new = offset == 0;
  if (is_new) {
    if (auto refusal = directory_.claim()) return refusal;
    std::error_code reported_by_open;
    std::filesystem::create_directory(directory_.spill_path(), reported_by_open);
  }
  const int flags = O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT | O_TRUNC : 0);
  const Descriptor file(::open(path_of(segment).c_str(), flags, 0600));
  if (!file) return failure("open", segment, errno_text());

  BlockWriter writer(file, is_new ? 0 : kFileHeader.size() + offset, path, block());
  const auto put = [&](const FrameRef& frame) {
    return put_record(writer, *frame,
                      seed_of(segment, std::exchange(offset, offset + record_size(*frame))));
  };
  if (writer.put(is_new ? kFileHeader : "") && std::ranges::all_of(frames, put) && writer.flush()) {
    return std::nullopt;
  }
  return failure("write", segment, errno_text());
}

Expected<std::vector<FrameRef>> DiskSegmentFiles::read(std::uint64_t segment,
                                                       std::span<const Run> runs,
                                                       std::size_t bytes) {
  const Descriptor file(::open(path_of(segment).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return failure("open", segment, errno_text());
  return Reader(*this, file, segment, bytes).read(runs);
}

std::optional<Damage> DiskSegmentFiles::measure_damage(std::uint64_t segment, Run run) {
  const Descriptor file(::open(path_of(segment).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  return Reader(*this, file, segment, kRecordHeader).measure_damage(run);
}

// Records move toward the start of the same file, so it needs no free space.
std::optional<Failure> DiskSegmentFiles::compact(std::uint64_t segment, std::span<const Run> live) {
  const Descriptor file(::open(path_of(segment).c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return failure("open", segment, errno_text());

  BlockWriter writer(file, kFileHeader.size(), WritePath::cached, block());
  std::vector<Piece> pieces;
  std::uint32_t size = 0;
  for (const Run& run : live) {
    const std::uint32_t from = position_of(segment, run.begin);
    for (std::size_t done = 0; done < run.size(); done += buffer_.size()) {
      buffer_.resize(std::min(kCopyBytes, run.size() - done));
      if (!read_records(file, buffer_.data(), buffer_.size(), from + done) ||
          !writer.put(buffer_)) {
        return failure("compact", segment, errno_text());
      }
    }
    pieces.push_back({run.begin, size});
    size += run.size();
  }
  if (!writer.flush() ||
      ::ftruncate(file.get(), static_cast<off_t>(kFileHeader.size() + size)) != 0) {
    return failure("compact", segment, errno_text());
  }
  pieces_[segment] = std::move(pieces);
  return std::nullopt;
}

std::uint32_t DiskSegmentFiles::position_of(std::uint64_t segment, std::uint32_t offset) const {
  const auto pieces = pieces_.find(segment);
  if (pieces == pieces_.end()) return offset;
  const auto next = std::ranges::upper_bound(pieces->second, offset, {}, &Piece::offset);
  if (next == pieces->second.begin()) return offset;  // only a damaged record refers there
  return std::prev(next)->position + (offset - std::prev(next)->offset);
}

std::uint64_t DiskSegmentFiles::seed_of(std::uint64_t segment, std::uint64_t offset) const {
  return (salt_ << 24U) + (segment << 32U) + offset;
}

BlockWriter::Block& DiskSegmentFiles::block() {
  if (!block_) block_ = std::make_unique_for_overwrite<BlockWriter::Block>();
  return *block_;
}

void DiskSegmentFiles::remove(std::uint64_t segment) {
  cache_.erase(segment);
  pieces_.erase(segment);
  // If the claim fails, a file of that name is another router's.
  if (!directory_.claim()) ::unlink(path_of(segment).c_str());
}

std::filesystem::path DiskSegmentFiles::path_of(std::uint64_t segment) const {
  return directory_.spill_path() / fmt::format("{:016x}{}", segment, kSegmentExtension);
}

Failure DiskSegmentFiles::failure(std::string_view action, std::uint64_t segment,
                                  std::string_view cause) const {
  return {fmt::format("cannot {} {}: {}", action, path_of(segment).string(), cause)};
}

}  // namespace spillway::store
