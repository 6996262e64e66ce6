// Extends a stream's index to its newest whole block, and deletes the records of expired events.
// Only the leader does so, in the background. Appends never wait for it, and work that was
// interrupted is repeated from the last checkpoint. Owned by the realm's thread.
#pragma once

#include <array>

#include "cluster/store/index/topic_index.hpp"

namespace spillway::cluster::jetstore {

class IndexBuilder {
 public:
  explicit IndexBuilder(TopicIndex& index);

  // Starts a run if there is work. A run that fails leaves its work to the next.
  void poll(bool leads);
  // Starts a run between polls, before the topics of a fast stream have left the memory.
  void on_growth();

 private:
  std::uint64_t first_unindexed();
  std::uint64_t blocks_to_index();
  void run();
  void begin_batch();
  void next_block();
  void complete_block(const std::shared_ptr<TopicBlock>& block);
  void summarize(unsigned level, std::uint64_t child_part);
  void put_parts(unsigned level, std::uint64_t child_part, std::vector<SummaryPart> parts);
  void expire();
  void on_failure(const Failure& failure);
  // Wraps a step, which then runs on a later turn of the loop, unless the run must end.
  Done step(std::function<void()> then);

  TopicIndex& index_;
  JetStreamStream& storage_;
  const IndexShape shape_;
  unsigned polls_ = 0;
  bool leads_ = false;
  bool busy_ = false;
  bool has_failed_ = false;      // in the last run
  bool has_warned_ = false;      // since the last checkpoint
  bool is_catching_up_ = false;  // and has logged that
  std::uint64_t rewinds_ = 0;    // the stream's count when this run began
  std::uint64_t next_block_ = 0;
  std::uint64_t batch_end_ = 0;
  Sequence expires_after_ = 0;  // no record expires while this event is retained
  // The stream's first event at the latest polls. Records outlast their events by that long, so
  // that queues can count what they have missed.
  std::array<Sequence, 3> firsts_{};
  Instant failing_since_ = Instant::max();
  std::function<void()> next_step_;
  Timer step_timer_;
};

}  // namespace spillway::cluster::jetstore
