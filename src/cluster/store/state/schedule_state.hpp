// The replicated records of a realm's schedules, and which member has taken each. Only the store
// log's entries change it, and it belongs to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/store/codec.hpp"
#include "store/schedule_rules.hpp"

namespace spillway::cluster::jetstore {

class ScheduleState final : public store::ScheduleRules {
 public:
  // Limited because every node holds all schedules in memory, and so does every snapshot.
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{128} << 20;

  auto fields() { return std::tie(skew_, term_, revision_, items_, fired_); }
  // Rebuilds the indexes after the fields have been decoded. Returns false if they are damaged.
  bool rebuild();
  std::uint64_t checksum() const {
    return hash_of(skew_.count(), term_, revision_, fired_.size(), digest_);
  }

  // Only the leaders' jumps count.
  Time::duration skew() const override { return skew_; }
  // Whether `term` is nonzero, and no entry from a later leader has been applied.
  bool admits(std::uint64_t term) const { return term != 0 && term >= term_; }
  // When a leader would next find something to take.
  std::optional<Time> next() const;
  std::set<MemberId> holders() const;
  std::vector<Schedule> taken_by(MemberId member, BatchLimit limit) const;

  void shift(std::uint64_t term, Time::duration jump);
  void forget(PublicationId fired);
  // Assigns due schedules to the member, unless it still holds some.
  void take(MemberId member, std::uint64_t term, BatchLimit limit, Time now);
  void release(MemberId member);
  void remember_fired(const std::string& key, Time due, PublicationId id, Time now) override;
  void forget_old_keys(Time now);

 private:
  struct Item {
    Schedule schedule;  // while the stage is `delayed`, its due time excludes the skew
    Stage stage = Stage::fixed;
    MemberId holder{};  // of a taken schedule; zero if it has none

    auto fields() { return std::tie(schedule, stage, holder); }
  };
  using DueIndex = std::map<std::pair<Time, std::uint64_t>, PublicationId>;
  using FiredKey = std::pair<std::string, Time>;

  std::optional<Schedule> get(const ScheduleName& name) const override;
  std::vector<Schedule> list(Stage stage, Time until, std::size_t count) const override;
  std::optional<Failure> add(Schedule schedule, Stage stage, bool replaces) override;
  void erase(PublicationId id) override { extract(id); }
  void mark_taken(const Schedule& schedule) override;
  std::optional<PublicationId> fired_since(Time since, const std::string& key,
                                           Time due) const override;
  Schedule outline_of(PublicationId id) const;
  DueIndex& order_of(const Item& item);
  // Hands the first schedule that `from` has taken to `to`.
  const Schedule& hand_over(MemberId from, MemberId to);
  void insert(Item item);
  void index(const Item& item);
  Item extract(PublicationId id);

  Time::duration skew_{};
  std::uint64_t term_ = 0;
  std::uint64_t revision_ = 0;
  std::map<PublicationId, Item> items_;
  std::map<FiredKey, std::pair<PublicationId, Time>> fired_;

  DueIndex fixed_;
  DueIndex delayed_;
  std::map<MemberId, DueIndex> taken_;
  std::map<std::string, PublicationId> keys_;
  std::set<std::pair<Time, FiredKey>> fired_by_time_;
  std::uint64_t bytes_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace spillway::cluster::jetstore
