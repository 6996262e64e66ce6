// The storage, indexes and snapshots of the cluster state.
#include "cluster/state/cluster_state.hpp"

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
                     return std::pair(one->record.index(), one->since) <
                            std::pair(other->record.index(), other->since);
                   });
  std::vector<const Record*> records;
  records.reserve(stored.size());
  for (const StoredRecord* one : stored) records.push_back(&one->record);
  return records;
}

std::string ClusterState::snapshot() const {
  std::string bytes = wire::join(kStateFormat, last_epoch_, std::uint64_t{renewals_.size()});
  for (const auto& [member, position] : renewals_) wire::put(bytes, member, position);
  for (const auto& [key, stored] : records_)
    wire::put(bytes, stored.since, encode({.record = stored.record}));
  return bytes;
}

std::optional<Failure> ClusterState::restore(std::string_view snapshot) {
  records_.clear();
  renewals_.clear();
  procedures_.clear();
  owned_.clear();
  last_epoch_ = {};
  checksum_ = 0;
  if (snapshot.empty()) return std::nullopt;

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
    insert(std::move(entry->record), since);
  }
  if (!reader.intact()) return Failure{"the snapshot of the shared state is cut short"};
  return std::nullopt;
}

const Record& ClusterState::insert(Record record, Position since) {
  const std::uint64_t fingerprint = fingerprint_of(record);
  std::string key = key_of(record);
  index(record, key, true);
  checksum_ ^= fingerprint;
  return (records_[std::move(key)] = {std::move(record), since, fingerprint}).record;
}

void ClusterState::add(Record record, Position since) {
  if (!records_.contains(key_of(record))) watcher_.on_added(insert(std::move(record), since));
}

void ClusterState::erase(const std::string& key, Removal removal) {
  const auto gone = records_.extract(key);
  if (gone.empty()) return;
  checksum_ ^= gone.mapped().fingerprint;
  index(gone.mapped().record, gone.key(), false);
  watcher_.on_removed(gone.mapped().record, removal);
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
