// A log's stream. The first piece of the input is a snapshot, and each other one a message.
#include "cluster/log/log_sequencer.hpp"
#include "fuzz/pieces.hpp"
#include "fuzz/target.hpp"

namespace spillway::fuzz::cluster_log {
namespace {

using namespace cluster::replicated;

struct Reader {
  void take(const Message& message) {
    sequencer.advance_to(sequencer.sequence() + 1);
    if (const auto* header = std::get_if<GenerationHeader>(&message.body)) {
      sequencer.accept(message.generation, *header);
    } else if (const auto* batch = std::get_if<Batch>(&message.body)) {
      sequencer.accept(message.generation, message.writer, *batch,
                       [this](std::string_view entry, cluster::Position position, auto /*id*/) {
                         entries.emplace_back(position, entry);
                         bytes += entry.size();
                       });
    }
  }

  LogSequencer sequencer;
  std::vector<std::pair<cluster::Position, std::string>> entries;
  std::size_t bytes = 0;
};

void run(std::string_view input) {
  const std::vector<std::string_view> pieces = split(input);
  Reader steady;
  if (const auto restored = LogSequencer::restore(ExactCopy(pieces.front()).view())) {
    steady.sequencer = restored->first;
  }
  Reader restarting = steady;
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    const ExactCopy bytes(pieces[i]);
    const auto message = decode(bytes.view());
    if (!message) continue;
    const std::string encoded = encode(*message);
    const auto again = decode(encoded);
    require(again && encode(*again) == encoded, "a second round changes no message");
    require(encoded.size() <= bytes.size(), "a message holds no more than its bytes");

    steady.take(*message);
    restarting.take(*again);
    const auto restored = LogSequencer::restore(restarting.sequencer.snapshot_head(0));
    require(restored.has_value(), "a sequencer's snapshot can be restored");
    restarting.sequencer = restored.value().first;
  }
  require(steady.entries == restarting.entries, "a node that restores applies the same entries");
  require(steady.bytes <= input.size(), "the entries hold no more than the stream");
}

Seeds seeds() {
  const std::string empty = LogSequencer().snapshot_head(0);
  const Message header{9, 1, GenerationHeader{5}};
  const Message start{9, 1,
                      Batch{.number = 1, .floor = 1, .unfinished = true, .pieces = {"a", "b"}}};
  const Message end{9, 1, Batch{.number = 2, .floor = 1, .continues = true, .pieces = {"c", "d"}}};
  const Message other{9, 3, Batch{.number = 4, .floor = 4, .position = 20, .pieces = {"e"}}};
  Reader midway;
  midway.take(header);
  midway.take(start);
  return {
      joined({empty, encode(header), encode(end), encode(start), encode(other), encode(start),
              encode(end)}),
      joined({midway.sequencer.snapshot_head(1) + "s", encode(end), encode(other)}),
      joined({empty, encode({9, 1, ChecksumRequest{}}), encode({9, 1, ChecksumReport{1, 2}}),
              encode({9, 1, SnapshotRequest{}}), encode({9, 1, Chunk{"bytes"}}),
              encode({9, 1, Manifest{3, 5, "digest", {4, 5}}})}),
  };
}

const Target kTarget("cluster_log", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::cluster_log
