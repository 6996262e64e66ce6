// A bounded list of records, by time. When it is full it forgets the oldest, but first those of a
// client that has far more than the others, so that one that reconnects in a loop, or makes HTTP
// requests, does not push everybody else out. Not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "policy/peer_info.hpp"
#include "realm/history/records.hpp"

namespace spillway::realm {

// A Record has the fields `who` and `ended_ms`.
template <class Record>
class RecentRecords {
 public:
  static constexpr std::size_t kFairShare = 20;

  using Position = std::pair<std::uint64_t, std::uint64_t>;  // the time, then the order of arrival

  explicit RecentRecords(std::size_t capacity) : capacity_(capacity) {}

  // Oldest first.
  const std::map<Position, Record>& all() const { return records_; }

  // The caller must not change the record's `who` or `ended_ms`.
  Record* find(std::uint64_t id) {
    const auto found = positions_.find(id);
    return found == positions_.end() ? nullptr : &records_.at(found->second);
  }

  // Replaces a record that has the same id. Returns the record that had to make room.
  std::optional<Record> put(std::uint64_t id, Record record) {
    erase(id);
    const Position position{record.ended_ms, ++arrivals_};
    change_client(record.who, [&](Ids& ids) { ids.emplace(position, id); });
    positions_.emplace(id, position);
    records_.emplace(position, std::move(record));
    return records_.size() > capacity_ ? erase(next_to_forget()) : std::nullopt;
  }

  std::optional<Record> erase(std::uint64_t id) {
    const auto known = positions_.extract(id);
    if (known.empty()) return std::nullopt;
    auto record = records_.extract(known.mapped());
    change_client(record.mapped().who, [&](Ids& ids) { ids.erase(record.key()); });
    return std::move(record.mapped());
  }

 private:
  using Ids = std::map<Position, std::uint64_t>;

  // An anonymous client has a new authid each time.
  static std::string client_of(const SessionLabel& who) {
    return who.is_anonymous ? "@" + policy::origin_of(who.peer) : "=" + who.authid;
  }

  template <class Change>
  void change_client(const SessionLabel& who, const Change& change) {
    const auto client = clients_.try_emplace(client_of(who)).first;
    Ids& ids = client->second;
    over_share_.erase({ids.size(), client->first});
    change(ids);
    if (ids.size() > kFairShare) over_share_.emplace(ids.size(), client->first);
    if (ids.empty()) clients_.erase(client);
  }

  std::uint64_t next_to_forget() const {
    const std::string client = over_share_.empty() ? client_of(records_.begin()->second.who)
                                                   : over_share_.rbegin()->second;
    return clients_.at(client).begin()->second;
  }

  const std::size_t capacity_;
  std::uint64_t arrivals_ = 0;
  std::map<Position, Record> records_;
  std::unordered_map<std::uint64_t, Position> positions_;
  std::unordered_map<std::string, Ids> clients_;
  std::set<std::pair<std::size_t, std::string>> over_share_;
};

}  // namespace spillway::realm
