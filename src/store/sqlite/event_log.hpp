// The stream tables of a database. Called on the store's thread, inside a transaction.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

class EventLog {
 public:
  explicit EventLog(Database& database) : database_(database) {}

  void configure(const std::string& stream, const Retention& retention);
  AppendResult append(const std::string& stream, const Event& event,
                      const AppendConditions& conditions);
  SequenceRange retained(const std::string& stream);
  Page read(const std::string& stream, const Query& query);
  LocateResult locate(const std::string& stream, PublicationId publication);
  SequenceRange range_for_time(const std::string& stream, Time from, Time until);
  // True if there is more to do.
  bool sweep(Time now);
  // Time::max() if no event or key will expire.
  Time next_expiry();

  void before_commit();
  void after_rollback() { heads_.clear(); }

  // About how many pages one deletion may touch.
  static constexpr std::uint64_t kMinStep = 32;
  static constexpr std::uint64_t kMaxStep = 20'000;  // delays appends only briefly
  std::uint64_t step() const { return step_; }
  void set_step(std::uint64_t pages) { step_ = std::min(pages, kMaxStep); }

 private:
  // A stream's cached row, which is written once per transaction.
  struct Head {
    std::uint64_t id = 0;  // zero until the stream has a row
    SequenceRange retained;
    std::uint64_t bytes = 0;
    bool changed = false;

    std::uint64_t position(Sequence sequence) const;
  };

  Head& head_of(const std::string& stream);
  Head& trimmed_head_of(const std::string& stream);
  bool trim(const std::string& stream, Head& head, std::optional<Time> now);
  void summarise_block(const Head& head);

  Database& database_;
  std::map<std::string, Retention> retentions_;
  std::map<std::string, Head> heads_;
  std::uint64_t step_ = kMaxStep;
};

}  // namespace spillway::store::sqlite
