// The streams in a database. It belongs to the store's thread, and is called inside a transaction.
#pragma once

#include <map>
#include <string>

#include "store/streams/sqlite/database.hpp"

namespace spillway::store::streams::sqlite {

class EventLog {
 public:
  explicit EventLog(Database& database) : database_(database) {}

  void configure(const std::string& stream, const Retention& retention);
  Appended append(const std::string& stream, const Event& event, const Conditions& conditions);
  Span held(const std::string& stream);
  Page read(const std::string& stream, const Query& query);
  Located locate(const std::string& stream, PublicationId publication);
  Span narrow(const std::string& stream, Time from, Time until);
  // True if there is more to do.
  bool sweep(Time now);

  void before_commit();
  void after_rollback() { heads_.clear(); }

 private:
  // A stream's row, which is written once for each transaction.
  struct Head {
    std::uint64_t id = 0;  // zero while it has none
    Span held;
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
};

}  // namespace spillway::store::streams::sqlite
