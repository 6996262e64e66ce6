// Finds and counts a stream's events by topic. In each class, advance() does about `steps` rows of
// work, and returns whether it is finished. Each call is inside a transaction, which need not be
// the same. What the index does not cover, or has lost to damage, is read event by event.
#pragma once

#include <optional>
#include <vector>

#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/events/run_lookup.hpp"

namespace spillway::store::sqlite {

// The index is sorted by topic, so it must be read for all of a filter's topics before the first
// match is known. Where matches are dense, reading the events is quicker. The search does both by
// turns, and so takes at most twice as long as the better way.
class TopicSearch {
 public:
  // The query must have a filter.
  explicit TopicSearch(Query query) : query_(std::move(query)) {}

  bool advance(Database& database, const StreamHead& head, std::uint64_t steps);

  // In the query's order. It includes corrupt events.
  const std::vector<Sequence>& found() const { return found_; }
  // What has not been searched.
  SequenceRange remaining() const { return query_.range; }
  // Loads what has been found.
  Page page(Database& database, const StreamHead& head) const;

 private:
  bool is_full() const {
    return found_.size() >= query_.limit.count || found_bytes_ >= query_.limit.bytes;
  }
  Sequence next() const { return query_.reverse ? query_.range.last : query_.range.first; }
  void pass(Sequence sequence);
  void look_up(Database& database);
  void scan_row(EventCursor& cursor);

  Query query_;
  std::vector<Sequence> found_;
  std::size_t found_bytes_ = 0;  // of those that were found by reading them
  std::optional<RunLookup> lookup_;
  std::vector<Sequence> candidates_;  // the best that the lookup has found
};

// Answers a query, with or without a filter.
class PageSearch {
 public:
  explicit PageSearch(Query query) : query_(std::move(query)) {}

  bool advance(Database& database, const StreamHead& head, std::uint64_t steps);
  Page take_result() { return std::move(page_); }

 private:
  Query query_;
  std::optional<TopicSearch> search_;
  std::uint64_t steps_ = 0;
  Page page_;
};

class TopicCount {
 public:
  TopicCount(TopicFilter filter, SequenceRange range) : filter_(std::move(filter)), range_(range) {}

  bool advance(Database& database, const StreamHead& head, std::uint64_t steps);
  std::uint64_t take_result() const { return count_; }

 private:
  TopicFilter filter_;
  SequenceRange range_;  // what has not been counted
  std::uint64_t count_ = 0;
  std::optional<RunLookup> lookup_;
  std::uint64_t count_in_run_ = 0;
};

}  // namespace spillway::store::sqlite
