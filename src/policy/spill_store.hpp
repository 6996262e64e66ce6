// The interface through which outboxes spill to disk. No method blocks on I/O.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "policy/backlog_report.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::policy {

// Frames that failed their checksum.
struct SpillLoss {
  std::optional<FrameKind> kind;  // set if it is known to be one frame
};

// A FIFO of one backlog's frames on disk. Owned by its outbox's thread.
class SpillQueue {
 public:
  virtual ~SpillQueue() = default;

  // Returns false while the disk is lagging or full. The queue wakes its owner when that changes.
  virtual bool has_room() = 0;
  virtual void append(std::span<const FrameRef> frames) = 0;

  // Returns the next frames if they are loaded. Otherwise it starts loading them, and wakes its
  // owner when done. Frames keep their bytes and kind, and lose the rest of their label.
  virtual std::vector<FrameRef> read() = 0;
  // Returns the loss at which reading has stopped, if any, and lets it go on.
  virtual std::optional<SpillLoss> take_loss() { return std::nullopt; }
  // After a loss, its owner cannot tell this from the frames that it has read.
  virtual bool is_read_to_end() { return false; }

  // Past the disk budget, the queue of the greatest eviction_weight() gets the fault.
  virtual void set_parked(bool parked) = 0;

  // Returns the disk limit or error that this backlog has hit, if any.
  virtual std::optional<LimitKind> fault() = 0;
};

// Shared by all threads.
class SpillStore {
 public:
  virtual ~SpillStore() = default;

  // `wake` is called from any thread, never after the queue is destroyed, and must not call back.
  virtual std::unique_ptr<SpillQueue> open(std::function<void()> wake) = 0;

  virtual std::uint64_t disk_bytes() const = 0;
  virtual std::uint64_t disk_budget() const = 0;
};

}  // namespace spillway::policy
