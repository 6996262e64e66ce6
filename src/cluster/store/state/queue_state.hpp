// The replicated records of one queue: its unfinished events, and which member holds each lease.
// Only the store log's entries change it, and it belongs to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/store/codec.hpp"
#include "store/queue_rules.hpp"

namespace spillway::cluster::jetstore {

using store::Grant;

// A random id, so that a fetch whose response was lost can be undone.
enum class FetchId : std::uint64_t {};

struct Granted {
  std::vector<Grant> grants;
  std::uint64_t missed = 0;
};

// All the events in `searched` that pass a queue's filter, in order.
struct Selection {
  SequenceRange searched;
  std::vector<Sequence> matches;
  std::uint64_t expired = 0;  // further ones, which retention has removed

  auto fields() { return std::tie(searched, matches, expired); }
};

// A queue that is recreated under the same name has a new id().
class QueueState final : public store::QueueRules {
 public:
  using QueueRules::QueueRules;

  auto fields() { return std::tie(id_, settings_, cursor_, missed_, last_reported_, items_); }
  // Rebuilds the indexes after the fields have been decoded. Returns false if they are damaged.
  bool rebuild();
  std::uint64_t checksum() const { return hash_of(id_, cursor_, missed_, digest_); }

  const std::map<MemberId, std::uint64_t>& holders() const { return holders_; }
  std::vector<Grant> dead(Sequence after, std::size_t count) const;

  void set_filter(TopicFilter filter) { settings_.filter = std::move(filter); }
  // With a filter this leaves the cursor, since only a Selection says how many events were missed.
  void catch_up(SequenceRange retained);
  // A queue with a filter takes its new events from `selection`. Without a member, this only moves
  // the cursor.
  Granted fetch(MemberId member, FetchId fetch, std::size_t count, Time now, SequenceRange retained,
                Time::duration skew = {}, const Selection& selection = {});
  void undo(FetchId fetch);
  void settle_as(MemberId member, const Settlement& settlement, bool may_finish_any,
                 Time::duration skew);
  void release(MemberId member);
  // Forgets all events after `kept`.
  void rewind(Sequence kept);
  void set(Sequence sequence, const Item& item) override { insert(sequence, {item}); }

 private:
  struct Record : Item {
    MemberId holder{};
    FetchId fetch{};

    auto fields() { return std::tie(stage, attempts, due, holder, fetch); }
    std::uint64_t digest(Sequence sequence) const {
      return hash_of(sequence, stage, attempts, due.time_since_epoch().count(), holder);
    }
  };

  std::optional<Item> get(Sequence sequence) const override;
  void erase(Sequence sequence) override;
  std::uint64_t erase_unleased_through(Sequence last) override;
  std::uint64_t count_at(Stage stage) const override;
  std::vector<Grant> waiting(Time until, std::size_t count) const override;
  std::optional<Time> first_due() const override;
  void grant_selected(const Selection& selection, std::size_t count, std::vector<Grant>& grants);
  void insert(Sequence sequence, Record item);
  void index(Sequence sequence, const Record& item);

  // The last fetch that reported missed events, and how many.
  std::pair<FetchId, std::uint64_t> last_reported_;
  std::map<Sequence, Record> items_;

  std::set<std::pair<Time, Sequence>> waiting_;
  std::set<Sequence> dead_;
  std::map<MemberId, std::uint64_t> holders_;  // leased events by member
  std::uint64_t digest_ = 0;
};

}  // namespace spillway::cluster::jetstore
