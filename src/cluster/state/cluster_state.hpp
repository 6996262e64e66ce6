// The cluster's replicated state: a set of records, changed by the entries of the state log (see
// rules.cpp). The same entries give the same state on every node. It does no I/O, and belongs to
// the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cluster/state/records.hpp"

namespace spillway::cluster {

struct Removal {
  EndReason why = EndReason::released;
  bool replaced = false;  // the replacement is added next
};

class ClusterState {
 public:
  // Is notified of each change as it is made, and must not change the state. A Member is removed
  // before the records that depend on it. Any other record is removed after its dependents.
  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void on_added(const Record& /*record*/) {}
    virtual void on_removed(const Record& /*record*/, Removal /*removal*/) {}
    virtual void on_updated(const SessionRecord& /*session_record*/) {}
  };

  explicit ClusterState(Watcher& watcher) : watcher_(watcher) {}

  // An entry that breaks a rule changes nothing.
  void apply(const StateEntry& entry, Position position);

  // Returns the record with the same key as `like`, or null.
  template <class Kind>
  const Kind* find(const Kind& like) const {
    const auto found = records_.find(key_of(like));
    return found == records_.end() ? nullptr : &std::get<Kind>(*found->second.record);
  }
  // Returns the records of one kind with that key prefix, oldest first.
  template <class Kind>
  std::vector<const Kind*> all(const std::string& keys = keys_of_kind<Kind>()) const {
    std::vector<const Kind*> of_kind;
    for (const Record* record : in_order(keys)) {
      if (const auto* one = std::get_if<Kind>(record)) of_kind.push_back(one);
    }
    return of_kind;
  }
  // Each record follows those that it depends on. Records of one kind come oldest first.
  std::vector<const Record*> in_order(const std::string& keys = {}) const;

  // The position of each member's last renewal.
  const std::map<MemberId, Position>& renewals() const { return renewals_; }
  Epoch last_epoch() const { return last_epoch_; }
  // Excludes the renewals, so that it stays constant in an idle cluster.
  std::uint64_t checksum() const { return checksum_; }

  SnapshotParts snapshot() const;
  // Does not notify the watcher. After a failure the state is empty.
  std::optional<Failure> restore(std::string_view snapshot);

 private:
  struct StoredRecord {
    std::shared_ptr<Record> record;  // shared with the snapshots that have yet to encode it
    Position since = 0;
    RecordSummary summary;
  };
  struct SharedProcedure {
    realm::Invoke invoke{};
    std::size_t callees = 0;
  };
  class Rules;

  void clear();
  std::optional<Failure> read(std::string_view snapshot);
  // Whether the records that this one depends on are there.
  bool has_dependencies(const Record& record) const;
  const Record& insert(Record record, Position since);
  // Changes fields that are part of neither the record's key nor its fingerprint.
  const Record& modify(const std::string& key, const std::function<void(Record&)>& change);
  // Both notify the watcher. Adding a key that exists, or erasing a missing one, does nothing.
  void add(Record record, Position since);
  void erase(const std::string& key, Removal removal);
  void index(const Record& record, const std::string& key, bool added);

  Watcher& watcher_;
  std::map<std::string, StoredRecord> records_;
  std::map<MemberId, Position> renewals_;
  Epoch last_epoch_{};
  std::uint64_t checksum_ = 0;
  std::map<std::pair<wamp::Match, std::string>, SharedProcedure> procedures_;
  // The keys of each listener's ownerships.
  std::map<std::pair<SessionId, ListenerId>, std::set<std::string>> owned_;
};

}  // namespace spillway::cluster
