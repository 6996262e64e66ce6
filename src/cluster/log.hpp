// A log that every node applies in the same order, and the state that it builds. Both belong to the
// realm's thread, and the log never calls the machine from inside one of its own methods.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/bus.hpp"

namespace spillway::cluster {

// How many entries there have been, up to and with this one. It is the same on every node.
using Position = std::uint64_t;
// Numbers one log's own proposals, from 1.
using Ticket = std::uint64_t;

// Its state must depend on the entries alone.
class Machine {
 public:
  virtual ~Machine() = default;

  // `own` is zero for another node's entry. It may propose.
  virtual void apply(std::string_view entry, Position position, Ticket own) = 0;
  virtual std::string snapshot() const = 0;
  // Replaces the state: at the start, after falling behind a compaction, or to mend a difference.
  // An empty snapshot is the state before the first entry. Entries may be applied a second time
  // afterwards, and own ones may have been skipped: see Log::settled().
  virtual void restore(std::string_view snapshot) = 0;
  // Cheap. Equal states have equal checksums.
  virtual std::uint64_t checksum() const = 0;
  // After each run of entries, and after a restore, once the log has caught up for the first time.
  virtual void on_progress() {}
};

class Log {
 public:
  virtual ~Log() = default;

  // An entry of any size. Entries are sent in batches, and again until a quorum has them, however
  // long that takes. Each is applied exactly once on every node, in the order of the proposals.
  virtual Ticket propose(std::string entry) = 0;
  // Gives up every proposal that is not settled. Each may or may not be applied, but none after a
  // later proposal.
  virtual void abandon() = 0;

  virtual Ticket proposed() const = 0;
  // Every proposal up to this one is in the state, or was abandoned.
  virtual Ticket settled() const = 0;
  virtual std::size_t unsettled_bytes() const = 0;

  // Whether it has applied all that the log held when it was opened, or last restored.
  virtual bool caught_up() const = 0;
  virtual Position applied() const = 0;
  // The stream's messages that are known, and not yet applied.
  virtual std::uint64_t lag() const = 0;
  // How often the state differed from the other nodes' and was rebuilt.
  virtual std::uint64_t rebuilds() const = 0;
  // Why the log makes no progress, if it knows. `refused` is for what waiting cannot mend, such as
  // a server without JetStream, other replicas than the stream has, or a newer format.
  virtual std::optional<Trouble> trouble() const = 0;
};

// Opens one of the realm's logs by a short name of letters. The machine must outlive it.
using OpenLog = std::function<std::unique_ptr<Log>(std::string_view name, Machine& machine)>;

}  // namespace spillway::cluster
