// Counts the events ahead of a queue's cursor that pass its filter. It remembers the counts of long
// stretches, so that a backlog is searched once. Owned by the realm's thread.
#pragma once

#include <map>

#include "cluster/store/index/topic_search.hpp"

namespace spillway::cluster::jetstore {

class MatchCounter : public std::enable_shared_from_this<MatchCounter> {
 public:
  MatchCounter(TopicSearch& search, const TopicIndex& index, TopicFilter filter)
      : search_(search), index_(index), filter_(std::move(filter)) {}

  const TopicFilter& filter() const { return filter_; }
  // The work of one call is bounded. Events that it has not reached all count, so the result can be
  // too high until later calls have searched them. It may call back at once.
  void count(SequenceRange range, const Callback<std::uint64_t>& callback);

 private:
  struct Stretch {
    Sequence last;
    std::uint64_t matches;
  };

  void go_on(SequenceRange rest, std::uint64_t total, unsigned searches,
             const Callback<std::uint64_t>& callback);

  TopicSearch& search_;
  const TopicIndex& index_;
  const TopicFilter filter_;
  std::map<Sequence, Stretch> counted_;  // by first sequence
  std::uint64_t rewinds_ = 0;            // the stream's count when they were counted
};

}  // namespace spillway::cluster::jetstore
