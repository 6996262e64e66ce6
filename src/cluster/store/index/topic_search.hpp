// Finds the events of one stream that pass a filter. It reads the index, and the events themselves
// only where that lacks their topics. The work of one search is bounded. Owned by the realm's
// thread. Each method may call back at once.
#pragma once

#include <deque>

#include "cluster/store/index/topic_index.hpp"

namespace spillway::cluster::jetstore {

struct Matches {
  std::vector<Sequence> sequences;  // with those of corrupt events whose topic is unknown
  SequenceRange rest;               // what the search has not looked at
};

class TopicSearch {
 public:
  TopicSearch(TopicIndex& index, EventReader& reader);

  // These two need a query with a filter, and keep within the stream's checked_range().
  void find(const Query& query, Callback<Matches> callback);
  void read(const Query& query, const Callback<Page>& callback);
  // Counts the matches among events that retention has removed, from what the index still has. An
  // event whose topic is no longer known counts too.
  void count_expired(const TopicFilter& filter, SequenceRange range,
                     const std::function<void(std::uint64_t)>& callback);

 private:
  void start_waiting();

  TopicIndex& index_;
  EventReader& reader_;
  std::deque<std::function<void()>> waiting_;
  std::size_t running_ = 0;
  Timer next_start_;
};

}  // namespace spillway::cluster::jetstore
