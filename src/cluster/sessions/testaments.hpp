// Puts testaments into the shared log, and has the leader publish those of a node that has died. A
// session that ends on a living node has them published there. It belongs to the realm's thread.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "cluster/sessions/holdback.hpp"

namespace spillway::cluster {

class Testaments final : private realm::Observer, private Part {
 public:
  Testaments(const Environment& environment, Membership& membership, Holdback& holdback);

  void add(realm::Session& session, const realm::Testament& testament);
  void flush(realm::Session& session, realm::Testament::Scope scope);

 private:
  void on_leave(realm::Session& session) override { own_.erase(session.id); }
  void on_entered() override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_progress(const std::set<MemberId>& authors) override;

  realm::Realm& realm_;
  Membership& membership_;
  Holdback& holdback_;
  std::unordered_map<SessionId, std::vector<Bequeathed>> own_;
  std::uint64_t last_number_ = 0;
  std::set<std::string> published_;  // the keys of orphans that the log still holds
};

}  // namespace spillway::cluster
