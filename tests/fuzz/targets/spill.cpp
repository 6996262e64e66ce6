// A spill file, written, damaged and read back. The input is the size of a read, the records, and
// then changes to the file.
#include <fstream>

#include "fuzz/target.hpp"
#include "store/spill/segment_file.hpp"
#include "support/scratch_directory.hpp"
#include "transports/wire_bytes.hpp"

namespace spillway::fuzz::spill {
namespace {

constexpr std::uint64_t kSegment = 0;
constexpr std::size_t kFileHeaderSize = 8;

struct Disk {
  test::ScratchDirectory scratch;
  store::DataDirectory directory{scratch.path() / "data", false};
};

// The records of one backlog, among those of others.
struct Backlog {
  std::vector<FrameRef> frames;
  std::vector<store::Run> runs;
};

Backlog write_records(store::SegmentFiles& files, Input& input) {
  Backlog backlog;
  std::vector<FrameRef> unwritten;
  std::uint32_t written = 0;
  std::uint32_t end = 0;
  for (std::size_t left = 1 + input.below(16); left-- > 0;) {
    // The largest goes past the page cache, and is rare because it is slow.
    const std::size_t length = input.byte();
    const std::size_t size = length == 0xa7 ? std::size_t{256} << 10 : 1 + length;
    const auto kind = static_cast<FrameKind>(input.below(5));
    unwritten.push_back(
        Frame::copy_of(std::string(size - 1, 'x') + static_cast<char>(left), {kind}));
    const std::uint32_t begin =
        std::exchange(end, end + static_cast<std::uint32_t>(store::record_size(*unwritten.back())));
    if (input.flag() || left == 0) {
      backlog.frames.push_back(unwritten.back());
      if (backlog.runs.empty() || backlog.runs.back().end != begin) backlog.runs.push_back({begin});
      backlog.runs.back().end = end;
    }
    if (input.flag() || left == 0) {
      require(
          !files.write(kSegment, std::exchange(written, end), unwritten, store::WritePath::direct),
          "a write succeeds");
      unwritten.clear();
    }
  }
  return backlog;
}

// Reads as the spill log does. Returns nullopt if a read fails.
std::optional<std::vector<FrameRef>> read_back(store::SegmentFiles& files,
                                               std::vector<store::Run> runs, std::size_t bytes) {
  std::vector<FrameRef> all;
  while (!runs.empty()) {
    const auto frames = files.read(kSegment, runs, bytes);
    if (!frames) return std::nullopt;
    require(!frames->empty(), "a read yields a frame or fails");
    for (const FrameRef& frame : *frames) {
      require(!runs.empty() && store::record_size(*frame) <= runs[0].end - runs[0].begin,
              "a frame lies within its run");
      require(frame->size() > 0 && !frame->is_loss_marker(), "a frame is one that can be sent");
      runs[0].begin += static_cast<std::uint32_t>(store::record_size(*frame));
      if (runs[0].begin == runs[0].end) runs.erase(runs.begin());
      all.push_back(frame);
    }
  }
  return all;
}

void damage(const std::filesystem::path& path, Input& input) {
  const std::size_t size = std::filesystem::file_size(path) - kFileHeaderSize;
  const auto position = [&] {
    const std::size_t high = input.byte();
    return kFileHeaderSize + (high * 256 + input.byte()) % size;
  };
  const std::size_t kept = input.flag() ? position() : kFileHeaderSize + size;
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (int left = 8; left > 0 && !input.empty(); --left) {
    file.seekp(static_cast<std::streamoff>(position()));
    file.put(static_cast<char>(input.byte()));
  }
  file.close();
  std::filesystem::resize_file(path, kept);
}

void run(std::string_view bytes) {
  static Disk disk;
  store::DiskSegmentFiles files(disk.directory);
  Input input(bytes);
  const std::size_t read_size = input.byte() * 5;
  const Backlog backlog = write_records(files, input);

  const auto is_same = [](const FrameRef& a, const FrameRef& b) {
    return a->bytes() == b->bytes() && a->kind() == b->kind();
  };
  const auto intact = read_back(files, backlog.runs, read_size);
  require(intact && std::ranges::equal(*intact, backlog.frames, is_same),
          "a backlog comes back as it was written");

  damage(std::filesystem::directory_iterator(disk.directory.spill_path())->path(), input);
  const auto damaged = read_back(files, backlog.runs, read_size);
  require(!damaged || std::ranges::equal(*damaged, backlog.frames, is_same),
          "damage never yields another frame");
  files.measure_damage(kSegment, backlog.runs[0]);
  files.remove(kSegment);
}

Seeds seeds() {
  using test::octets;
  return {
      octets({200, 2, 9, 1, 1, 0, 30, 0, 0, 1, 200, 2, 1, 1, 0, 0, 4, 9}),
      octets({0, 1, 100, 1, 1, 1, 0xa7, 3, 1, 1, 1, 0, 50}),
      // A size that leaves less than a record's header of its run.
      octets({200, 0, 9, 1, 1, 1, 0, 0, 0, 8}),
  };
}

const Target kTarget("spill", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::spill
