// A realm's schedules as every node sees them. They change only with the log's entries, and belong
// to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

class ScheduleState {
 public:
  // Every node holds them in memory, and every snapshot holds them all.
  static constexpr std::uint64_t kMostBytes = std::uint64_t{128} << 20;

  auto fields() { return std::tie(skew_, term_, revision_, items_, fired_); }
  // Once the fields have been read.
  void rebuild();
  std::uint64_t checksum() const {
    return mixed(skew_.count(), term_, revision_, fired_.size(), digest_);
  }

  // What to add to a delay's due time to get the wall clock's: the sum of the leaders' jumps.
  Time::duration skew() const { return skew_; }
  // Whether that is a leader's term, and no later leader has been heard from.
  bool admits(std::uint64_t term) const { return term != 0 && term >= term_; }
  // These two leave out the payloads.
  std::optional<Schedule> find(const ScheduleName& name) const;
  std::vector<Schedule> earliest(std::size_t count) const;
  // When a leader would next find something to take.
  std::optional<Time> next() const;
  std::set<MemberId> holders() const;
  std::vector<Schedule> taken_by(MemberId member, Portion most) const;

  void shift(std::uint64_t term, Time::duration jump);
  Expected<Scheduled> put(Schedule schedule, const std::optional<std::string>& only_over, Time now);
  bool cancel(const ScheduleName& name);
  void forget(PublicationId fired);
  // Takes nothing while the member holds any.
  void take(MemberId member, std::uint64_t term, Portion most, Time now);
  void release(MemberId member);
  void remember_fired(const std::string& key, Time due, PublicationId id, Time now);

 private:
  enum class Stage : std::uint8_t { fixed, delayed, taken };

  struct Item {
    Schedule schedule;  // while it is delayed, its time is less the skew
    Stage stage = Stage::fixed;
    MemberId holder{};  // zero for a taken one whose holder is gone

    auto fields() { return std::tie(schedule, stage, holder); }
  };
  using Order = std::map<std::pair<Time, std::uint64_t>, PublicationId>;
  using FiredKey = std::pair<std::string, Time>;

  Schedule outline_of(PublicationId id) const;
  Order& order_of(const Item& item);
  void insert(Item item);
  void index(const Item& item);
  Item extract(PublicationId id);
  void forget_old_keys(Time now);

  Time::duration skew_{};
  std::uint64_t term_ = 0;
  std::uint64_t revision_ = 0;
  std::map<PublicationId, Item> items_;
  std::map<FiredKey, std::pair<PublicationId, Time>> fired_;

  Order fixed_;
  Order delayed_;
  std::map<MemberId, Order> taken_;
  std::map<std::string, PublicationId> keys_;
  std::set<std::pair<Time, FiredKey>> fired_by_time_;
  std::uint64_t bytes_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace spillway::cluster::jetstore
