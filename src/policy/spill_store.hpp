// The disk, as an outbox sees it. Nothing here waits for I/O.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "policy/backlog_report.hpp"
#include "wamp/frame.hpp"

namespace spillway::policy {

// One backlog's disk part: a FIFO. It belongs to its outbox's thread.
class SpillQueue {
 public:
  virtual ~SpillQueue() = default;

  // False while the disk is behind or full. The queue then wakes its owner once that has changed.
  virtual bool has_room() = 0;
  virtual void append(std::span<const FrameRef> frames) = 0;

  // The next frames, if they are loaded. If not, it loads them and then wakes its owner. They keep
  // their bytes and their kind, and lose the rest of their label.
  virtual std::vector<FrameRef> read() = 0;

  // Why this backlog cannot stay on disk, if it cannot.
  virtual std::optional<Bound> fault() = 0;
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
