// The rules of a work queue, for every back end. A back end derives from this class, and only keeps
// the items. The rules read no clock and no event, so they are deterministic.
#pragma once

#include <algorithm>
#include <utility>

#include "store/records.hpp"

namespace spillway::store {

// A Lease whose event has not been loaded.
struct Grant {
  Sequence sequence = 0;
  std::uint64_t attempt = 0;
};

// `skew` is the sum of the wall clock's jumps. Stored times exclude it, so a delay survives a jump.
class QueueRules {
 public:
  enum class Stage : std::uint8_t { waiting = 0, leased = 1, dead = 2 };  // stored by number

  // An event that the cursor has passed, but that is not finished.
  struct Item {
    Stage stage = Stage::waiting;
    std::uint64_t attempts = 0;
    Time due;  // zero means at once, and unless it is waiting
  };

  // The cursor of a new queue. Nullopt if the stream may not have another queue.
  static std::optional<Sequence> first_cursor(SequenceRange retained, std::uint64_t queues) {
    return queues < kMaxQueues ? std::optional(retained.first - 1) : std::nullopt;
  }

  QueueRules() = default;
  QueueRules(std::uint64_t id, QueueSettings settings, Sequence cursor, std::uint64_t missed = 0)
      : id_(id), settings_(std::move(settings)), cursor_(cursor), missed_(missed) {}
  virtual ~QueueRules() = default;

  std::uint64_t id() const { return id_; }
  const QueueSettings& settings() const { return settings_; }
  Sequence cursor() const { return cursor_; }

  QueueStats stats(SequenceRange retained) const {
    return {retained.last - std::min(retained.last, cursor_) + count_at(Stage::waiting),
            count_at(Stage::leased), count_at(Stage::dead)};
  }

  // When a fetch would next yield something. Zero means at once.
  std::optional<Time> next(SequenceRange retained, Time::duration skew) const {
    if (cursor_ < retained.last || missed_ > 0) return Time{};
    const auto due = first_due();
    return due && *due != Time{} ? *due + skew : due;
  }

  // Counts the unfinished events that retention has removed as missed. A leased one does not count,
  // because its member may still finish it.
  void catch_up(SequenceRange retained) {
    const Sequence gone = retained.first - 1;
    missed_ += gone - std::min(gone, cursor_) + erase_unleased_through(gone);
    cursor_ = std::max(cursor_, gone);
  }

  std::uint64_t take_missed() { return std::exchange(missed_, 0); }

  // What a fetch may lease: first the events that are due again, and then new ones.
  std::vector<Grant> available(std::size_t count, SequenceRange retained, Time now,
                               Time::duration skew) const {
    std::vector<Grant> grants = waiting(now - skew, count);
    for (Grant& grant : grants) ++grant.attempt;
    for (Sequence last = cursor_; last < retained.last && grants.size() < count;)
      grants.push_back({++last, 1});
    return grants;
  }

  // Returns the item that the caller must store for the grant.
  [[nodiscard]] Item lease(Grant grant) {
    cursor_ = std::max(cursor_, grant.sequence);
    return {Stage::leased, grant.attempt};
  }

  void settle(const Settlement& settlement, Time::duration skew = {}) {
    using Kind = Settlement::Kind;
    const auto& [sequence, kind, due] = settlement;
    const auto item = get(sequence);
    if (!item || item->stage != Stage::leased) return;
    if (kind == Kind::finish) return erase(sequence);
    const bool retries = kind == Kind::retry;
    if (kind == Kind::dead_letter || (retries && item->attempts >= settings_.max_attempts)) {
      return set(sequence, {Stage::dead, item->attempts});
    }
    set(sequence, {Stage::waiting, kind == Kind::unsent ? item->attempts - 1 : item->attempts,
                   retries && due != Time{} ? due - skew : Time{}});
  }

  bool settle_dead(Sequence sequence, bool requeue) {
    const auto item = get(sequence);
    if (!item || item->stage != Stage::dead) return false;
    requeue ? set(sequence, {}) : erase(sequence);
    return true;
  }

 protected:
  virtual std::optional<Item> get(Sequence sequence) const = 0;
  virtual void set(Sequence sequence, const Item& item) = 0;
  virtual void erase(Sequence sequence) = 0;
  // Returns how many it erased.
  virtual std::uint64_t erase_unleased_through(Sequence last) = 0;
  virtual std::uint64_t count_at(Stage stage) const = 0;
  // The waiting items that are due by `until`, with their past attempts, by due time and sequence.
  virtual std::vector<Grant> waiting(Time until, std::size_t count) const = 0;
  virtual std::optional<Time> first_due() const = 0;

  std::uint64_t id_ = 0;
  QueueSettings settings_;
  Sequence cursor_ = 0;       // events up to here are finished, unless they have an item
  std::uint64_t missed_ = 0;  // lost to retention, and not yet reported
};

}  // namespace spillway::store
