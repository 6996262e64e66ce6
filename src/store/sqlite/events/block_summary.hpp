// Finds events by publication and by time. Called inside a transaction.
//
// Publication ids are random, so an index on them would cost each append an extra page write.
// Instead, each block of events has a one-page summary: its checksum, its earliest and latest time,
// and the low 4 bytes of each id. A block whose summary is missing or damaged is read instead.
#pragma once

#include <optional>
#include <string>

#include "store/sqlite/events/stream_head.hpp"

namespace spillway::store::sqlite {

class BlockSummary {
 public:
  // `position` is that of the block's last event.
  static std::optional<BlockSummary> load(Database& database, std::uint64_t position);
  void save(Database& database, std::uint64_t position) const;

  void add(PublicationId publication, Time time);
  bool may_have(PublicationId publication) const;
  bool overlaps(Time from, Time until) const { return latest_ >= from && earliest_ <= until; }

 private:
  Time earliest_ = Time::max();
  Time latest_ = Time::min();
  std::string ids_;
};

// In these two, advance() does about `steps` pages of work, and returns whether the result is
// complete. Each call may be in another transaction. Both go from the newest block back.

class PublicationSearch {
 public:
  explicit PublicationSearch(PublicationId publication) : publication_(publication) {}

  bool advance(Database& database, const StreamHead& head, std::uint64_t steps);
  LocateResult take_result() const { return result_; }

 private:
  PublicationId publication_;
  Sequence next_ = kMaxId;
  LocateResult result_;
};

class TimeSearch {
 public:
  TimeSearch(Time from, Time until) : from_(from), until_(until) {}

  bool advance(Database& database, const StreamHead& head, std::uint64_t steps);
  SequenceRange take_result() const { return result_; }

 private:
  Time from_;
  Time until_;
  Sequence next_ = kMaxId;
  SequenceRange result_;
};

}  // namespace spillway::store::sqlite
