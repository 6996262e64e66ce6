#include "cluster/sessions/testament_sync.hpp"

namespace spillway::cluster {

TestamentSync::TestamentSync(const Environment& environment, Membership& membership,
                             ReplicationBarrier& barrier)
    : realm_(environment.realm), membership_(membership), barrier_(barrier) {
  realm_.add_observer(*this);
  membership.add_observer(*this);
}

void TestamentSync::add(realm::Session& session, const realm::Testament& testament) {
  const TestamentRecord record{session.id, ++last_number_, testament};
  own_[session.id].push_back({record});
  barrier_.hold(session);
  barrier_.propose(session, {StateEntry::Verb::add, record});
}

void TestamentSync::flush(realm::Session& session, realm::Testament::Scope scope) {
  std::erase_if(own_[session.id], [&](const OwnTestament& own) {
    const TestamentRecord& record = own.testament_record;
    if (record.testament.scope != scope) return false;
    barrier_.hold(session);
    barrier_.propose(session,
                     {StateEntry::Verb::remove, TestamentRecord{session.id, record.number}});
    return true;
  });
}

void TestamentSync::recheck_permissions() {
  for (const auto& [id, testaments] : own_) {
    if (realm::Session* session = realm_.find(id)) on_login_changed(*session);
  }
}

void TestamentSync::on_login_changed(realm::Session& session) {
  const auto testaments = own_.find(session.id);
  if (testaments == own_.end()) return;
  for (auto& [record, is_allowed] : testaments->second) {
    const bool may = session.may(realm::Action::publish, record.testament.topic);
    if (std::exchange(is_allowed, may) == may) continue;
    membership_.propose({may ? StateEntry::Verb::add : StateEntry::Verb::remove, record});
  }
}

void TestamentSync::on_node_joined() {
  for (const auto& [session, testaments] : own_) {
    for (const auto& [record, is_allowed] : testaments) {
      if (is_allowed) membership_.add(record);
    }
  }
}

void TestamentSync::on_removed(const Record& record, Removal /*removal*/) {
  if (std::holds_alternative<OrphanedTestament>(record)) published_.erase(key_of(record));
}

// If the leader dies between publishing and removing the record, the next leader publishes again.
void TestamentSync::on_progress(const std::set<MemberId>& /*authors*/) {
  if (membership_.term() == 0) return;
  for (const OrphanedTestament* orphan : membership_.state().all<OrphanedTestament>()) {
    if (!published_.insert(key_of(*orphan)).second) continue;
    policy::NullPeer no_peer;
    realm::Session author(orphan->testament_record.session, no_peer);
    author.identity = orphan->updated_author.value_or(orphan->author);
    author.state = realm::Session::State::closed;
    execute(orphan->testament_record.testament, author, realm_);
    membership_.remove(*orphan);
  }
}

}  // namespace spillway::cluster
