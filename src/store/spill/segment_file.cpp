#include "store/spill/segment_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::store {
namespace {

constexpr std::string_view kFileHeader = "SPWSPL01";
constexpr std::string_view kDamaged = "a record is damaged";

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

  if (!block_) block_ = std::make_unique_for_overwrite<BlockWriter::Block>();
  BlockWriter writer(file, is_new ? 0 : kFileHeader.size() + offset, path, *block_);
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

  // One read covers the runs, and any records of other backlogs between them.
  const std::size_t base = runs.front().begin;
  buffer_.resize(std::min(std::max(bytes, kRecordHeader), runs.back().end - base));
  if (!read_records(file, buffer_.data(), buffer_.size(), base)) {
    return failure("read", segment, errno_text());
  }

  std::vector<FrameRef> frames;
  for (const Run& run : runs) {
    for (std::size_t at = run.begin - base; base + at < run.end;) {
      if (base + at + kRecordHeader > run.end) return failure("read", segment, kDamaged);
      if (at + kRecordHeader > buffer_.size()) return frames;
      std::uint32_t size = 0;
      std::memcpy(&size, &buffer_[at], sizeof size);
      const auto kind = static_cast<FrameKind>(buffer_[at + sizeof size]);
      at += kRecordHeader;
      if (size == 0 || base + at + size > run.end || kind > FrameKind::gap_notices_off) {
        return failure("read", segment, kDamaged);
      }
      if (at + size <= buffer_.size()) {
        frames.push_back(Frame::copy_of({&buffer_[at], size}, {kind}));
        at += size;
        continue;
      }
      if (!frames.empty()) return frames;
      frames.push_back(Frame::allocate(size, {kind}));
      if (read_records(file, frames.back()->data(), size, base + at)) return frames;
      return failure("read", segment, errno_text());
    }
  }
  return frames;
}

void DiskSegmentFiles::remove(std::uint64_t segment) {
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
