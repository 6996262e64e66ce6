// The interfaces of a replicated log, which every node applies in the same order, and of the state
// machine that it drives. Both belong to the realm's thread. The log never calls the state machine
// from inside one of the log's own methods.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cluster/bus.hpp"

namespace spillway::cluster {

// An entry's index in the log, from 1. It is the same on every node.
using Position = std::uint64_t;
// Numbers this node's proposals to one log, from 1.
using ProposalId = std::uint64_t;
// Urgent proposals are numbered separately, from the id after this one.
inline constexpr ProposalId kUrgentProposals = ProposalId{1} << 63;

// A snapshot that is encoded as it is read, so that a large one does not hold up the thread. Later
// changes to the state do not affect it.
struct SnapshotParts {
  std::uint64_t size = 0;
  std::function<std::string()> next;  // returns nothing once all `size` bytes are out

  std::string join() const {
    std::string bytes;
    while (bytes.size() < size) bytes += next();
    return bytes;
  }
  static SnapshotParts of(std::string bytes) {
    return {bytes.size(), [rest = std::move(bytes)]() mutable { return std::exchange(rest, {}); }};
  }
};

// The state must depend only on the entries applied.
class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // `own` is zero if another node proposed the entry. Calling Log::propose() here is allowed.
  virtual void apply(std::string_view entry, Position position, ProposalId own) = 0;
  virtual SnapshotParts snapshot() const = 0;
  // Replaces the state: at start-up, after falling behind a compaction, or to repair a divergence.
  // An empty snapshot is the state before the first entry. Afterwards entries may be applied a
  // second time, and this node's proposals may have been skipped: see Log::settled().
  virtual void restore(std::string_view snapshot) = 0;
  // Must be cheap. Equal states have equal checksums.
  virtual std::uint64_t checksum() const = 0;
  // Called after each run of entries and after a restore, once the log has first caught up.
  virtual void on_progress() {}
  // NATS has lost entries that were already applied. A restore() from what it still holds follows.
  virtual void on_rewound() {}
};

class Log {
 public:
  virtual ~Log() = default;

  // The entry may have any size. Entries are sent in batches, and retried without limit until a
  // quorum has stored them. Every node applies each entry exactly once, in the order proposed.
  virtual ProposalId propose(std::string entry) = 0;
  // The same for a small entry that must not wait behind data. Urgent entries keep their order
  // among themselves, but have none with the others.
  virtual ProposalId propose_urgently(std::string entry) = 0;
  // Stops retrying every unsettled proposal. Each may still be applied, but never after a later
  // proposal of the same urgency.
  virtual void abandon() = 0;

  // These three leave out the urgent proposals.
  virtual ProposalId proposed() const = 0;
  // Every proposal up to this id has been applied or abandoned.
  virtual ProposalId settled() const = 0;
  virtual std::size_t unsettled_bytes() const = 0;

  // Whether all that the log held when it was opened, or last restored, has been applied.
  virtual bool caught_up() const = 0;
  virtual Position applied() const = 0;
  // How many of the stream's messages are known to exist but not yet applied.
  virtual std::uint64_t lag() const = 0;
  // How often the state diverged from the other nodes' and was rebuilt.
  virtual std::uint64_t rebuilds() const = 0;
  // Why the log makes no progress, if known. `refused` means that retrying cannot help: a server
  // without JetStream, a stream with a different replica count, or a newer format.
  virtual std::optional<ClusterError> error() const = 0;
};

// Opens one of the realm's logs by its name, a few letters. `machine` must outlive the log.
using OpenLog = std::function<std::unique_ptr<Log>(std::string_view name, StateMachine& machine)>;

}  // namespace spillway::cluster
