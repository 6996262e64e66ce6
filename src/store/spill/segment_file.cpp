#include "store/spill/segment_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::store {
namespace {

constexpr std::string_view kFileHeader = "SPWSPL01";
constexpr std::string_view kDamaged = "a record is damaged";
constexpr std::uint8_t kHeadFlag = 0x80;
constexpr std::size_t kCopyBytes = std::size_t{1} << 20;

struct RecordHeader {
  explicit RecordHeader(const char* bytes) : kind(static_cast<FrameKind>(bytes[sizeof size])) {
    std::memcpy(&size, bytes, sizeof size);
  }

  std::uint32_t size = 0;
  FrameKind kind;
};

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

bool put_record(BlockWriter& writer, const Frame& frame) {
  const auto size = static_cast<std::uint32_t>(frame.size());
  std::array<char, kRecordHeader> header{};
  std::memcpy(header.data(), &size, sizeof size);
  header.back() = static_cast<char>(frame.kind());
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

// One call of read().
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
        if (run.size() < kRecordHeader) return failure(kDamaged);
        if (at + kRecordHeader > buffer.size()) return frames;
        const RecordHeader header(&buffer[at]);
        const std::size_t size = kRecordHeader + header.size;
        if (header.size == 0 || size > run.size()) return failure(kDamaged);
        const bool is_buffered = at + size <= buffer.size();
        if (!frames.empty() && !is_buffered) return frames;
        auto frame = is_buffered ? Expected<FrameRef>(Frame::copy_of(
                                       {&buffer[at + kRecordHeader], header.size}, {header.kind}))
                                 : load(run.begin);
        const std::size_t bases_before = base_bytes_;
        if (frame && is_head(header.kind)) frame = attach_base(**frame);
        if (!frame) return frame.error();
        if (!is_spillable((*frame)->kind()) || record_size(**frame) != size)
          return failure(kDamaged);
        // A base that is one too many waits in the cache for the next read.
        if (base_bytes_ > bytes_ && base_bytes_ > bases_before && !frames.empty()) return frames;
        frames.push_back(std::move(*frame));
        at += size;
        run.begin += static_cast<std::uint32_t>(size);
      }
    }
    return frames;
  }

 private:
  // Reads one record by itself, unless a backlog has it in memory.
  Expected<FrameRef> load(std::uint32_t offset) {
    if (FrameRef cached = files_.cache_.find({segment_, offset})) return cached;
    const std::size_t position = position_of(offset);
    std::array<char, kRecordHeader> bytes{};
    if (!read_records(file_, bytes.data(), bytes.size(), position)) return failure(errno_text());
    const RecordHeader header(bytes.data());
    if (header.size > ::lseek(file_.get(), 0, SEEK_END)) return failure(kDamaged);
    FrameRef frame = Frame::allocate(header.size, {header.kind});
    if (!read_records(file_, frame->data(), header.size, position + kRecordHeader)) {
      return failure(errno_text());
    }
    files_.cache_.insert({segment_, offset}, frame);
    return frame;
  }

  Expected<FrameRef> attach_base(const Frame& record) {
    BaseReference reference{};
    if (record.size() < sizeof reference) return failure(kDamaged);
    std::memcpy(&reference, record.bytes().data(), sizeof reference);
    const auto base = load(reference.offset);
    if (!base) return base.error();
    if (reference.tail_size == 0 || reference.tail_size > (*base)->size()) return failure(kDamaged);
    if (std::exchange(last_base_, *base) != *base) base_bytes_ += (*base)->size();
    return Frame::with_base(record.bytes().substr(sizeof reference), *base, reference.tail_size,
                            {toggle_head_flag(record.kind())});
  }

  std::size_t position_of(std::uint32_t offset) const {
    return files_.position_of(segment_, offset);
  }
  Failure failure(std::string_view cause) const { return files_.failure("read", segment_, cause); }

  DiskSegmentFiles& files_;
  const Descriptor& file_;
  const std::uint64_t segment_;
  const std::size_t bytes_;
  FrameRef last_base_;
  std::size_t base_bytes_ = 0;  // of the bases of the frames so far
};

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
  const auto put = [&](const FrameRef& frame) { return put_record(writer, *frame); };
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
