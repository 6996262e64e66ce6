// The storage, indexes and snapshots of the cluster state.
#include "cluster/state/cluster_state.hpp"

#include <algorithm>
#include <deque>

#include "base/log.hpp"
#include "cluster/wire.hpp"

namespace spillway::cluster {

std::vector<const Record*> ClusterState::in_order(const std::string& keys) const {
  std::vector<const StoredRecord*> stored;
  for (auto at = records_.lower_bound(keys); at != records_.end() && at->first.starts_with(keys);
       ++at) {
    stored.push_back(&at->second);
  }
  std::stable_sort(stored.begin(), stored.end(),
                   [](const StoredRecord* one, const StoredRecord* other) {
                     return std::pair(one->record->index(), one->since) <
                            std::pair(other->record->index(), other->since);
                   });
  std::vector<const Record*> records;
  records.reserve(stored.size());
  for (const StoredRecord* one : stored) records.push_back(one->record.get());
  return records;
}

SnapshotParts ClusterState::snapshot() const {
  std::string head = wire::join(kStateFormat, last_epoch_, std::uint64_t{renewals_.size()});
  for (const auto& [member, position] : renewals_) wire::put(head, member, position);
  std::uint64_t size = head.size();
  std::deque<StoredRecord> rest;
  for (const auto& [key, stored] : records_) {
    size += wire::size_of(stored.since) + wire::size_of("") + stored.summary.size;
    rest.push_back(stored);
  }
  return {size, [head = std::move(head), rest = std::move(rest)]() mutable {
            if (!head.empty() || rest.empty()) return std::exchange(head, {});
            const StoredRecord stored = std::move(rest.front());
            rest.pop_front();
            return wire::join(stored.since, encode({.record = *stored.record}));
          }};
}

void ClusterState::clear() {
  records_.clear();
  renewals_.clear();
  procedures_.clear();
  owned_.clear();
  last_epoch_ = {};
  checksum_ = 0;
}

std::optional<Failure> ClusterState::restore(std::string_view snapshot) {
  clear();
  auto failure = snapshot.empty() ? std::nullopt : read(snapshot);
  if (failure) clear();
  return failure;
}

std::optional<Failure> ClusterState::read(std::string_view snapshot) {
  Failure inconsistent{"the snapshot of the shared state contradicts itself"};
  wire::Reader reader(snapshot);
  if (const auto format = reader.get<std::uint8_t>(); format != kStateFormat) {
    return Failure{fmt::format("the shared state has format {}, and this release reads {}", format,
                               kStateFormat)};
  }
  reader.read(last_epoch_);
  for (auto members = reader.get<std::uint64_t>(); members > 0 && reader.intact(); --members) {
    const auto member = reader.get<MemberId>();
    reader.read(renewals_[member]);
  }
  while (reader.intact() && !reader.rest().empty()) {
    const auto since = reader.get<Position>();
    auto entry = decode_entry(reader.text());
    if (!entry) return entry.error();
    if (records_.contains(key_of(entry->record))) return inconsistent;
    insert(std::move(entry->record), since);
  }
  if (!reader.intact()) return Failure{"the snapshot of the shared state is cut short"};
  const bool is_whole = all<Member>().size() == renewals_.size() &&
                        std::ranges::all_of(records_, [this](const auto& stored) {
                          return has_dependencies(*stored.second.record);
                        });
  return is_whole ? std::nullopt : std::optional(inconsistent);
}

bool ClusterState::has_dependencies(const Record& record) const {
  return std::visit(
      [this]<class Kind>(const Kind& it) {
        if constexpr (std::is_same_v<Kind, Member>) {
          return renewals_.contains(it.id);
        } else if constexpr (requires { it.member; }) {
          return renewals_.contains(it.member);
        } else if constexpr (std::is_same_v<Kind, Ownership>) {
          return find(ListenerRecord{it.session, it.listener}) != nullptr;
        } else if constexpr (requires { it.session; }) {
          return find(SessionRecord{it.session}) != nullptr;
        } else {
          return true;
        }
      },
      record);
}

const Record& ClusterState::insert(Record record, Position since) {
  const RecordSummary summary = summary_of(record);
  std::string key = key_of(record);
  index(record, key, true);
  checksum_ ^= summary.fingerprint;
  StoredRecord& stored = records_[std::move(key)];
  stored = {std::make_shared<Record>(std::move(record)), since, summary};
  return *stored.record;
}

const Record& ClusterState::modify(const std::string& key,
                                   const std::function<void(Record&)>& change) {
  StoredRecord& stored = records_.at(key);
  if (stored.record.use_count() > 1) stored.record = std::make_shared<Record>(*stored.record);
  change(*stored.record);
  stored.summary = summary_of(*stored.record);
  return *stored.record;
}

void ClusterState::add(Record record, Position since) {
  if (!records_.contains(key_of(record))) watcher_.on_added(insert(std::move(record), since));
}

void ClusterState::erase(const std::string& key, Removal removal) {
  const auto gone = records_.extract(key);
  if (gone.empty()) return;
  checksum_ ^= gone.mapped().summary.fingerprint;
  index(*gone.mapped().record, gone.key(), false);
  watcher_.on_removed(*gone.mapped().record, removal);
}

void ClusterState::index(const Record& record, const std::string& key, bool added) {
  if (const auto* callee = std::get_if<RegistrationRecord>(&record)) {
    const auto shared = procedures_.try_emplace({callee->match, callee->procedure}).first;
    if (added) {
      shared->second = {callee->terms.invoke, shared->second.callees + 1};
    } else if (--shared->second.callees == 0) {
      procedures_.erase(shared);
    }
  } else if (const auto* ownership = std::get_if<Ownership>(&record)) {
    const auto owned = owned_.try_emplace({ownership->session, ownership->listener}).first;
    if (added) {
      owned->second.insert(key);
    } else if (owned->second.erase(key); owned->second.empty()) {
      owned_.erase(owned);
    }
  }
}

}  // namespace spillway::cluster
