// Replicates testaments through the state log, so that the leader can publish those of a node that
// has died. When a session ends on a live node, that node publishes them itself. Owned by the
// realm's thread.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "cluster/sessions/replication_barrier.hpp"

namespace spillway::cluster {

class TestamentSync final : private realm::Observer, private MembershipObserver {
 public:
  TestamentSync(const Environment& environment, Membership& membership,
                ReplicationBarrier& barrier);

  void add(realm::Session& session, const realm::Testament& testament);
  void flush(realm::Session& session, realm::Testament::Scope scope);
  // Call it after a reload. Only testaments that their sessions may publish stay replicated.
  void recheck_permissions();

 private:
  struct OwnTestament {
    TestamentRecord testament_record;
    bool is_allowed = true;
  };

  void on_leave(realm::Session& session) override { own_.erase(session.id); }
  void on_unpark(realm::Session& parked) override { on_leave(parked); }
  void on_login_changed(realm::Session& session) override;
  void on_node_joined() override;
  void on_removed(const Record& record, Removal removal) override;
  void on_progress(const std::set<MemberId>& authors) override;

  realm::Realm& realm_;
  Membership& membership_;
  ReplicationBarrier& barrier_;
  std::unordered_map<SessionId, std::vector<OwnTestament>> own_;
  std::uint64_t last_number_ = 0;
  std::set<std::string> published_;  // keys of published orphans that are still in the state
};

}  // namespace spillway::cluster
