#include "cluster/sessions/testaments.hpp"

namespace spillway::cluster {

Testaments::Testaments(const Environment& environment, Membership& membership, Holdback& holdback)
    : realm_(environment.realm), membership_(membership), holdback_(holdback) {
  realm_.add_observer(*this);
  membership.add_part(*this);
}

void Testaments::add(realm::Session& session, const realm::Testament& testament) {
  const Bequeathed& bequest =
      own_[session.id].emplace_back(Bequeathed{session.id, ++last_number_, testament});
  holdback_.hold(session);
  holdback_.propose(session, {Entry::Verb::add, bequest});
}

void Testaments::flush(realm::Session& session, realm::Testament::Scope scope) {
  std::erase_if(own_[session.id], [&](const Bequeathed& bequest) {
    if (bequest.testament.scope != scope) return false;
    holdback_.hold(session);
    holdback_.propose(session, {Entry::Verb::remove, Bequeathed{session.id, bequest.number}});
    return true;
  });
}

void Testaments::on_entered() {
  for (const auto& [session, bequests] : own_) {
    for (const Bequeathed& bequest : bequests) membership_.add(bequest);
  }
}

void Testaments::on_removed(const Fact& fact, Removal /*removal*/) {
  if (std::holds_alternative<Orphaned>(fact)) published_.erase(key_of(fact));
}

// Should the leader die in between, the next one publishes it again.
void Testaments::on_progress(const std::set<MemberId>& /*authors*/) {
  if (membership_.term() == 0) return;
  for (const Orphaned* orphan : membership_.state().all<Orphaned>()) {
    if (!published_.insert(key_of(*orphan)).second) continue;
    SilentPeer nobody;
    realm::Session author(orphan->bequest.session, nobody);
    author.identity = orphan->author;
    author.state = realm::Session::State::closed;
    execute(orphan->bequest.testament, author, realm_);
    membership_.remove(*orphan);
  }
}

}  // namespace spillway::cluster
