#include "store/sqlite/events/block_summary.hpp"

#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/events/encoding.hpp"

namespace spillway::store::sqlite {
namespace {

using ShortId = std::uint32_t;

// Goes back from `next`, and moves it. `on_summary` gets a block's summary and its retained range,
// and returns whether its events must be read. `on_event` returns true to end the search.
template <class OnSummary, class OnEvent>
bool search_blocks(Database& database, const StreamHead& head, Sequence& next, std::uint64_t steps,
                   OnSummary on_summary, OnEvent on_event) {
  EventCursor cursor(database, head);
  next = std::min(next, head.retained.last);
  for (std::uint64_t blocks = 0; next >= head.retained.first; ++blocks) {
    if (blocks + cursor.steps() >= steps) return false;
    const Sequence before = (next - 1) / kBlockEvents * kBlockEvents;
    const Sequence first = std::max(before + 1, head.retained.first);
    const auto summary = before < head.indexed[0]
                             ? BlockSummary::load(database, head.position(before + kBlockEvents))
                             : std::nullopt;
    if (summary && !on_summary(*summary, SequenceRange{first, next})) next = before;
    for (; next >= first && cursor.steps() < steps; --next) {
      if (on_event(next, cursor.at(next))) return true;
    }
  }
  return true;
}

}  // namespace

std::optional<BlockSummary> BlockSummary::load(Database& database, std::uint64_t position) {
  try {
    Rows row = database.query("SELECT summary FROM block_summaries WHERE position = ?", position);
    const auto contents = row.next() ? checked(row.bytes(0), position) : std::nullopt;
    if (!contents) return std::nullopt;
    Decoder stored(*contents);
    BlockSummary summary;
    summary.earliest_ = Time{Time::duration{stored.fixed<std::int64_t>()}};
    summary.latest_ = Time{Time::duration{stored.fixed<std::int64_t>()}};
    summary.ids_ = stored.rest();
    return summary;
  } catch (const DatabaseError& error) {
    if (error.cause() != DatabaseError::Cause::damage) throw;
    return std::nullopt;
  }
}

void BlockSummary::save(Database& database, std::uint64_t position) const {
  std::string bytes(kChecksumBytes, '\0');
  for (const Time time : {earliest_, latest_}) put_fixed(bytes, time.time_since_epoch().count());
  bytes += ids_;
  write_checksum(bytes, 0, position);
  database.run("INSERT OR REPLACE INTO block_summaries VALUES (?, ?)", position, Blob{bytes});
}

void BlockSummary::add(PublicationId publication, Time time) {
  put_fixed(ids_, static_cast<ShortId>(number(publication)));
  earliest_ = std::min(earliest_, time);
  latest_ = std::max(latest_, time);
}

bool BlockSummary::may_have(PublicationId publication) const {
  for (std::size_t at = 0; at + sizeof(ShortId) <= ids_.size(); at += sizeof(ShortId)) {
    if (load_fixed<ShortId>(&ids_[at]) == static_cast<ShortId>(number(publication))) return true;
  }
  return false;
}

bool PublicationSearch::advance(Database& database, const StreamHead& head, std::uint64_t steps) {
  result_.retained = head.retained;
  return search_blocks(
      database, head, next_, steps,
      [&](const BlockSummary& summary, SequenceRange /*block*/) {
        return summary.may_have(publication_);
      },
      [&](Sequence sequence, const std::optional<EventView>& event) {
        if (!event || event->publication != publication_) return false;
        result_ = {sequence, event->time, head.retained};
        return true;
      });
}

bool TimeSearch::advance(Database& database, const StreamHead& head, std::uint64_t steps) {
  const auto include = [&](SequenceRange older) {
    result_ = {older.first, std::max(result_.last, older.last)};
  };
  return search_blocks(
      database, head, next_, steps,
      [&](const BlockSummary& summary, SequenceRange block) {
        if (summary.overlaps(from_, until_)) include(block);
        return false;
      },
      [&](Sequence sequence, const std::optional<EventView>& event) {
        if (!event || (event->time >= from_ && event->time <= until_))
          include({sequence, sequence});
        return false;
      });
}

}  // namespace spillway::store::sqlite
