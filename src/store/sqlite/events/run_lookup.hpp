// Finds the entries of one run that pass a filter, a chunk at a time. Each step is called inside a
// transaction, which need not be the same.
#pragma once

#include <vector>

#include "store/sqlite/events/index_run.hpp"

namespace spillway::store::sqlite {

class RunLookup {
 public:
  enum class State : std::uint8_t { more, done, damaged };

  RunLookup(const TopicFilter& filter, IndexRun run, SequenceRange wanted);

  // Appends the sequences that the next chunk has. They are not sorted.
  void step(Database& database, std::vector<Sequence>& found);

  State state() const { return state_; }
  std::uint64_t run_id() const { return chunk_.run().id; }
  std::uint64_t steps() const { return steps_; }

  SequenceRange range;  // within the run; the caller may narrow it between steps

 private:
  bool selects(std::string_view topic) const;
  bool is_past_all_matches(std::string_view topic) const;
  std::string key_after_chunk() const;

  TopicFilter filter_;
  std::string prefix_;  // of every topic that matches
  ChunkReader chunk_;
  std::string key_;
  std::uint64_t steps_ = 0;
  State state_ = State::more;
};

}  // namespace spillway::store::sqlite
