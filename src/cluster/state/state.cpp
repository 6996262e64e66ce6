// How the facts are kept.
#include "cluster/state/state.hpp"

#include <algorithm>

#include "cluster/wire.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"

namespace spillway::cluster {

std::vector<const Fact*> State::in_order(const std::string& keys) const {
  std::vector<const Held*> held;
  for (auto at = facts_.lower_bound(keys); at != facts_.end() && at->first.starts_with(keys);
       ++at) {
    held.push_back(&at->second);
  }
  std::stable_sort(held.begin(), held.end(), [](const Held* one, const Held* other) {
    return std::pair(one->fact.index(), one->since) < std::pair(other->fact.index(), other->since);
  });
  std::vector<const Fact*> facts;
  facts.reserve(held.size());
  for (const Held* one : held) facts.push_back(&one->fact);
  return facts;
}

std::string State::snapshot() const {
  std::string bytes = wire::join(kStateFormat, last_epoch_, std::uint64_t{renewals_.size()});
  for (const auto& [member, position] : renewals_) wire::put(bytes, member, position);
  for (const auto& [key, held] : facts_) wire::put(bytes, held.since, encode({.fact = held.fact}));
  return bytes;
}

std::optional<Failure> State::restore(std::string_view snapshot) {
  facts_.clear();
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
    insert(std::move(entry->fact), since);
  }
  if (!reader.intact()) return Failure{"the snapshot of the shared state is cut short"};
  return std::nullopt;
}

const Fact& State::insert(Fact fact, Position since) {
  const std::uint64_t fingerprint = policy::auth::fingerprint(encode({.fact = fact}));
  std::string key = key_of(fact);
  index(fact, key, true);
  checksum_ ^= fingerprint;
  return (facts_[std::move(key)] = {std::move(fact), since, fingerprint}).fact;
}

void State::add(Fact fact, Position since) {
  if (!facts_.contains(key_of(fact))) watcher_.on_added(insert(std::move(fact), since));
}

void State::erase(const std::string& key, Removal removal) {
  const auto gone = facts_.extract(key);
  if (gone.empty()) return;
  checksum_ ^= gone.mapped().fingerprint;
  index(gone.mapped().fact, gone.key(), false);
  watcher_.on_removed(gone.mapped().fact, removal);
}

void State::index(const Fact& fact, const std::string& key, bool holds) {
  if (const auto* callee = std::get_if<Registered>(&fact)) {
    const auto shared = procedures_.try_emplace({callee->match, callee->procedure}).first;
    if (holds) {
      shared->second = {callee->terms.invoke, shared->second.callees + 1};
    } else if (--shared->second.callees == 0) {
      procedures_.erase(shared);
    }
  } else if (const auto* ownership = std::get_if<Ownership>(&fact)) {
    const auto owned = owned_.try_emplace({ownership->session, ownership->listener}).first;
    if (holds) {
      owned->second.insert(key);
    } else if (owned->second.erase(key); owned->second.empty()) {
      owned_.erase(owned);
    }
  }
}

}  // namespace spillway::cluster
