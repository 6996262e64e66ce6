// One queue as every node sees it: how far it has come, and what is unfinished. It changes only
// with the log's entries, and belongs to the realm's thread. Its times are less the clock's skew.
#pragma once

#include <map>
#include <set>

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

// Random. It names a fetch, so that one whose answer was lost can be undone.
enum class FetchId : std::uint64_t {};

struct Grant {
  Sequence sequence = 0;
  std::uint64_t attempt = 0;
};

struct Granted {
  std::vector<Grant> grants;
  std::uint64_t missed = 0;
};

class QueueState {
 public:
  enum class Stage : std::uint8_t { waiting, leased, dead };

  struct Item {
    Stage stage = Stage::waiting;
    std::uint64_t attempts = 0;
    Time due;  // zero for at once
    MemberId holder{};
    FetchId fetch{};

    auto fields() { return std::tie(stage, attempts, due, holder, fetch); }
  };

  QueueState() = default;
  QueueState(std::uint64_t id, QueueSettings settings, Sequence cursor, std::uint64_t missed = 0)
      : id_(id), settings_(settings), cursor_(cursor), missed_(missed) {}

  auto fields() { return std::tie(id_, settings_, cursor_, missed_, last_told_, items_); }
  // Once the fields have been read.
  void rebuild();
  std::uint64_t checksum() const { return mixed(id_, cursor_, missed_, digest_); }

  // A queue that is made again under the same name has another.
  std::uint64_t id() const { return id_; }
  const QueueSettings& settings() const { return settings_; }
  const std::map<MemberId, std::uint64_t>& holders() const { return holders_; }
  // When a fetch would next yield something: zero for at once.
  std::optional<Time> next(Span held) const;
  QueueStats stats(Span held) const;
  std::vector<Grant> dead(Sequence after, std::size_t count) const;

  // Counts what retention has taken as missed.
  void catch_up(Span held);
  Granted fetch(MemberId member, FetchId fetch, std::size_t count, Time now, Span held);
  void undo(FetchId fetch);
  void settle(MemberId member, const Settlement& settlement, bool may_finish_any);
  bool settle_dead(Sequence sequence, bool requeue);
  void release(MemberId member);
  void set(Sequence sequence, const Item& item);

 private:
  void erase(Sequence sequence);
  void index(Sequence sequence, const Item& item);

  std::uint64_t id_ = 0;
  QueueSettings settings_;
  Sequence cursor_ = 0;  // up to here, an event is finished unless it has an item
  std::uint64_t missed_ = 0;
  std::pair<FetchId, std::uint64_t>
      last_told_;  // the last fetch to report missed events, and how many
  std::map<Sequence, Item> items_;

  std::set<std::pair<Time, Sequence>> waiting_;
  std::set<Sequence> dead_;
  std::map<MemberId, std::uint64_t> holders_;  // and how much each holds
  std::uint64_t digest_ = 0;
};

}  // namespace spillway::cluster::jetstore
