// Outboxes over a real spill log in a scratch directory. The test does the spill thread's work.
#pragma once

#include <deque>
#include <set>

#include "store/spill/spill_log.hpp"
#include "support/outbox_rig.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::test {

struct WatchedFiles : store::DiskSegmentFiles {
  using DiskSegmentFiles::DiskSegmentFiles;

  std::optional<Failure> write(std::uint64_t segment, std::uint64_t offset,
                               std::span<const FrameRef> frames, store::WritePath path) override {
    last_path = path;
    return DiskSegmentFiles::write(segment, offset, frames, path);
  }

  std::optional<store::WritePath> last_path;
};

struct SpillRig {
  SpillRig(std::uint64_t memory, std::uint64_t disk)
      : budget(memory), log(files, disk, budget, clock) {}

  OutboxRig& add_outbox() { return rigs.emplace_back(context); }

  // Runs the spill log and every outbox until all are idle.
  void settle() {
    do {
      for (OutboxRig& rig : rigs) rig.flush_all();
    } while (log.work());
  }

  std::uintmax_t bytes_in_files() const {
    std::uintmax_t total = 0;
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(directory.spill_path(), absent)) {
      total += file.file_size();
    }
    return total;
  }

  // By name, since each file system lists a directory in its own order.
  std::filesystem::path oldest_file() const {
    const std::filesystem::directory_iterator listing(directory.spill_path());
    const std::set<std::filesystem::path> paths(begin(listing), end(listing));
    return *paths.begin();
  }

  ScratchDirectory scratch;
  store::DataDirectory directory{scratch.path() / "data", false};
  WatchedFiles files{directory};
  ManualClock clock;
  policy::MemoryBudget budget;
  store::SpillLog log;
  policy::OutboxContext context{clock.timers, budget, &log};
  std::deque<OutboxRig> rigs;
};

}  // namespace spillway::test
