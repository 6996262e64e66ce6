#include "cluster/log/log_sequencer.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "cluster/log/proposal_queue.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr Generation kGeneration = 9;

struct SequencerRig {
  SequencerRig() { sequencer.accept(kGeneration, GenerationHeader{}); }

  std::string next_batch(std::size_t max_bytes = 100) {
    auto batch = proposals.take(max_bytes);
    if (!batch) return "";
    batch->seen = sequencer.sequence();
    return encode({kGeneration, 1, *batch});
  }

  bool store(const std::string& bytes) {
    const auto message = decode(bytes);
    sequencer.advance_to(sequencer.sequence() + 1);
    const bool accepted =
        sequencer.accept(message->generation, message->writer, std::get<Batch>(message->body),
                         [&](std::string_view entry, Position, ProposalId proposal_id) {
                           entries.emplace_back(entry);
                           proposal_ids.push_back(proposal_id);
                         });
    proposals.settle(sequencer.next_batch_of(1));
    return accepted;
  }

  void evict_writer() {
    for (WriterId other = 2; other < 2 + LogSequencer::kMaxWriters; ++other) {
      store(encode(
          {kGeneration, other, Batch{.number = 1, .floor = 1, .seen = sequencer.sequence()}}));
    }
  }

  LogSequencer sequencer;
  ProposalQueue proposals;
  std::vector<std::string> entries;
  std::vector<ProposalId> proposal_ids;
};

TEST_CASE(
    "entries are applied once and in order, though batches are lost, repeated and reordered") {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    INFO(seed);
    std::minstd_rand random(seed);
    SequencerRig rig;
    std::vector<std::string> proposed, sent;
    std::set<ProposalId> abandoned;
    for (int step = 0; step < 300 || rig.proposals.settled() < proposed.size(); ++step) {
      const auto dice = random() % 100;
      if (dice < 15 && step < 300) {
        proposed.emplace_back(random() % 3 * (random() % 60), static_cast<char>('a' + step % 26));
        rig.proposals.add(proposed.back());
      } else if (dice == 15) {
        for (ProposalId t = rig.proposals.settled(); t < proposed.size();) abandoned.insert(++t);
        rig.proposals.abandon();
      } else if (dice < 20) {
        rig.proposals.rewind();
      } else if (dice < 22) {
        rig.sequencer = LogSequencer::restore(rig.sequencer.snapshot_head(0)).value().first;
      } else if (dice < 50) {
        if (std::string bytes = rig.next_batch(40); !bytes.empty()) sent.push_back(bytes);
      } else if (!sent.empty()) {
        const std::size_t reach = std::min<std::size_t>(sent.size(), dice < 90 ? 4 : 1000);
        rig.store(sent[sent.size() - 1 - random() % reach]);
      }
    }
    std::vector<std::string> expected;
    for (ProposalId proposal_id = 1; proposal_id <= proposed.size(); ++proposal_id) {
      if (!abandoned.contains(proposal_id) ||
          std::ranges::count(rig.proposal_ids, proposal_id) > 0) {
        expected.push_back(proposed[proposal_id - 1]);
      }
    }
    CHECK(rig.entries == expected);
    CHECK(std::ranges::is_sorted(rig.proposal_ids));
    CHECK(rig.sequencer.position() == expected.size());
    CHECK(rig.proposals.bytes() == 0);
  }
}

TEST_CASE_FIXTURE(SequencerRig,
                  "an evicted writer's old batch is not applied again, but its new batches are") {
  proposals.add("first");
  const std::string first = next_batch();
  CHECK(store(first));
  evict_writer();
  CHECK(sequencer.next_batch_of(1) == 0);
  CHECK_FALSE(store(first));
  proposals.add("second");
  CHECK(store(next_batch()));
  CHECK_FALSE(store(first));
  CHECK(entries == std::vector<std::string>{"first", "second"});
}

TEST_CASE_FIXTURE(SequencerRig, "an entry whose start was evicted is sent again from its start") {
  const std::string entry = std::string(100, 'a') + "end";
  proposals.add(entry);
  CHECK(store(next_batch()));
  evict_writer();
  CHECK_FALSE(store(next_batch()));
  proposals.rebatch_if_orphaned(sequencer.next_batch_of(1));
  CHECK(store(next_batch()));
  CHECK(store(next_batch()));
  CHECK(entries == std::vector{entry});
}

TEST_CASE_FIXTURE(
    SequencerRig,
    "the first header sets the generation, and batches of other generations are ignored") {
  sequencer.accept(kGeneration + 1, GenerationHeader{50});
  const Batch batch{.number = 1, .floor = 1, .position = 7, .pieces = {"x"}};
  CHECK_FALSE(store(encode({kGeneration + 1, 1, batch})));
  CHECK(store(encode({kGeneration, 1, batch})));
  CHECK(sequencer.position() == 8);
}

TEST_CASE("a batch keeps its stored format, and a truncated message is rejected") {
  const std::string bytes = encode({300, 2, Batch{3, 4, 5, 6, 7, true, false, {"ab", ""}}});
  CHECK(bytes == std::string("SWL\1\xac\2\2\1\3\4\5\6\7\1\0\2\2ab\0", 20));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(decode(bytes.substr(0, size)).error() == DecodeError::junk);
  }
  CHECK(decode("SWL\2").error() == DecodeError::newer_format);
  CHECK(decode("SWL\1\1\1\77").error() == DecodeError::junk);

  const std::string snapshot = LogSequencer().snapshot_head(5) + "state";
  CHECK(snapshot == std::string("\1\0\0\0\0\0\5state", 12));
  CHECK(LogSequencer::restore(snapshot).value().second == "state");
  CHECK_FALSE(LogSequencer::restore(snapshot.substr(0, 11)).has_value());
}

TEST_CASE("every other kind of message keeps its stored format") {
  const auto is_stored_as = [](const Message& message, const std::string& body) {
    const std::string bytes = "SWL\1\11\2" + body;
    const auto decoded = decode(bytes);
    return encode(message) == bytes && decoded && encode(*decoded) == bytes;
  };
  CHECK(is_stored_as({kGeneration, 2, GenerationHeader{5}}, std::string("\0\5", 2)));
  CHECK(is_stored_as({kGeneration, 2, ChecksumRequest{}}, "\2"));
  CHECK(is_stored_as({kGeneration, 2, ChecksumReport{4, 5}}, "\3\4\5"));
  CHECK(is_stored_as({kGeneration, 2, SnapshotRequest{}}, "\4"));
  CHECK(is_stored_as({kGeneration, 2, Chunk{"xy"}}, "\5\2xy"));
  CHECK(is_stored_as({kGeneration, 2, Manifest{3, 4, "z", {5, 7}}}, "\6\1z\3\4\2\5\7"));
}

TEST_CASE_FIXTURE(SequencerRig,
                  "a snapshot keeps its stored format while a writer has a partial entry") {
  CHECK(store(encode(
      {kGeneration, 7, Batch{.number = 3, .floor = 3, .unfinished = true, .pieces = {"xy"}}})));
  CHECK(sequencer.snapshot_head(1) + "s" == std::string("\1\11\1\0\0\1\7\4\1\2xy\1s", 14));
}

}  // namespace
}  // namespace spillway::cluster::replicated
