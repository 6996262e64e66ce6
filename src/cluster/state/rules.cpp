// The rules by which an entry changes the state, or is ignored. Of two conflicting claims, the
// first in the log wins.
#include <algorithm>

#include "cluster/state/cluster_state.hpp"
#include "realm/pubsub/retained_events.hpp"

namespace spillway::cluster {

class ClusterState::Rules {
 public:
  Rules(ClusterState& state, const StateEntry& entry, Position position)
      : state_(state), entry_(entry), position_(position) {}

  void apply() {
    if (!is_admissible()) return;
    switch (entry_.verb) {
      case StateEntry::Verb::add:
        return std::visit([this](const auto& record) { add(record); }, entry_.record);
      case StateEntry::Verb::remove:
        return std::visit([this](const auto& record) { remove(record, entry_.why); },
                          entry_.record);
      case StateEntry::Verb::renew:
      case StateEntry::Verb::renew_and_lead:
        return renew();
      case StateEntry::Verb::update:
        return update();
    }
  }

 private:
  // Entries from an expelled member, or from a leader whose term has ended, are ignored.
  bool is_admissible() const {
    const bool by_member = state_.renewals_.contains(entry_.author);
    if (const auto* member = std::get_if<Member>(&entry_.record)) {
      if (entry_.verb == StateEntry::Verb::add) return true;
      if (entry_.verb != StateEntry::Verb::remove) return by_member;
      const auto renewal = state_.renewals_.find(member->id);
      return renewal != state_.renewals_.end() &&
             (member->id == entry_.author || renewal->second == entry_.precondition);
    }
    if (!by_member || entry_.precondition == 0) return by_member;
    const Leader* leader = state_.find(Leader{});
    return leader != nullptr && leader->term == entry_.precondition;
  }

  void renew() {
    state_.renewals_[entry_.author] = position_;
    remove(LeaseLost{entry_.author}, EndReason::released);
    if (entry_.verb == StateEntry::Verb::renew_and_lead) put(Leader{entry_.author, position_});
  }

  void update() {
    const auto* given = std::get_if<SessionRecord>(&entry_.record);
    if (given == nullptr || !belongs_to_author(given->session)) return;
    const Record& updated = state_.modify(key_of(*given), [given](Record& record) {
      auto& session_record = std::get<SessionRecord>(record);
      session_record.updated_identity = given->updated_identity;
      session_record.authextra = given->authextra;
      session_record.claims = given->claims;
    });
    state_.watcher_.on_updated(std::get<SessionRecord>(updated));
  }

  void put(Record record) { state_.add(std::move(record), position_); }
  bool belongs_to_author(SessionId session) const {
    const SessionRecord* session_record = state_.find(SessionRecord{session});
    return session_record != nullptr && session_record->member == entry_.author;
  }

  void add(Member member) {
    for (const Member* other : state_.all<Member>()) {
      if (other->node != member.node) continue;
      if (other->process != member.process) return;
      remove(Member{other->id}, EndReason::cluster);
    }
    member.id = MemberId{position_};
    state_.renewals_[member.id] = position_;
    put(std::move(member));
  }

  void remove(const Member& member, EndReason why) {
    state_.renewals_.erase(member.id);
    state_.erase(key_of(member), {why});
    end_leadership(member.id);
    for (const SessionRecord* session_record : sessions_of(member.id)) {
      if (why == EndReason::heartbeat) {
        for (const auto* testament :
             state_.all<TestamentRecord>(keys_of_session(session_record->session))) {
          put(OrphanedTestament{*testament, session_record->identity,
                                session_record->updated_identity});
        }
      }
      remove(SessionRecord{session_record->session}, EndReason::cluster);
    }
    remove(LeaseLost{member.id}, EndReason::cluster);
  }

  void add(const LeaseLost& /*record*/) {
    put(LeaseLost{entry_.author});
    end_leadership(entry_.author);
    for (const SessionRecord* session_record : sessions_of(entry_.author)) {
      for (const auto* listener_record :
           state_.all<ListenerRecord>(keys_of_session(session_record->session))) {
        release_ownerships(*listener_record, EndReason::cluster);
      }
    }
  }

  void end_leadership(MemberId member) {
    const Leader* leader = state_.find(Leader{});
    if (leader != nullptr && leader->member == member) remove(Leader{}, EndReason::cluster);
  }

  std::vector<const SessionRecord*> sessions_of(MemberId member) const {
    auto session_records = state_.all<SessionRecord>();
    std::erase_if(session_records, [&](const SessionRecord* session_record) {
      return session_record->member != member;
    });
    return session_records;
  }

  void add(SessionRecord session_record) {
    session_record.member = entry_.author;
    put(std::move(session_record));
  }

  void remove(const SessionRecord& session_record, EndReason why) {
    const auto records = state_.in_order(keys_of_session(session_record.session));
    std::for_each(records.rbegin(), records.rend(), [&](const Record* record) {
      if (const auto* listener_record = std::get_if<ListenerRecord>(record))
        release_ownerships(*listener_record, why);
      state_.erase(key_of(*record), {why});
    });
  }

  void add(const SubscriptionRecord& subscribed) {
    if (!belongs_to_author(subscribed.session)) return;
    put(subscribed);
    if (subscribed.match == wamp::Match::exact)
      remove(DeletedTopic{subscribed.pattern}, entry_.why);
  }

  void add(const RegistrationRecord& callee) {
    const auto shared = state_.procedures_.find({callee.match, callee.procedure});
    if (shared != state_.procedures_.end() && !callee.terms.can_share(shared->second.invoke))
      return;
    if (belongs_to_author(callee.session)) put(callee);
  }

  void add(const ListenerRecord& listener_record) {
    if (!belongs_to_author(listener_record.session)) return;
    if (listener_record.standing) remove(DeletedTopic{listener_record.pattern}, entry_.why);
    put(listener_record);
  }

  void remove(const ListenerRecord& listener_record, EndReason why) {
    if (state_.find(listener_record) == nullptr) return;
    release_ownerships(listener_record, why);
    state_.erase(key_of(listener_record), {why});
  }

  void release_ownerships(const ListenerRecord& listener_record, EndReason why) {
    const std::pair listener{listener_record.session, listener_record.listener};
    for (auto owned = state_.owned_.find(listener); owned != state_.owned_.end();
         owned = state_.owned_.find(listener)) {
      state_.erase(std::string(*owned->second.begin()), {why});
    }
  }

  void add(Ownership claim) {
    const SessionRecord* session_record = state_.find(SessionRecord{claim.session});
    const Ownership* present = state_.find(claim);
    if (session_record == nullptr || state_.find(LeaseLost{session_record->member}) != nullptr ||
        state_.find(ListenerRecord{claim.session, claim.listener}) == nullptr ||
        state_.find(DeletedTopic{claim.topic}) != nullptr ||
        (present != nullptr && present->epoch != claim.replaces)) {
      return;
    }
    state_.erase(key_of(claim), {entry_.why, true});
    claim.epoch = state_.last_epoch_ = std::max(claim.epoch, next_id(state_.last_epoch_));
    put(std::move(claim));
  }

  void remove(const Ownership& ownership, EndReason why) {
    const Ownership* present = state_.find(ownership);
    if (present != nullptr && present->epoch == ownership.epoch)
      state_.erase(key_of(ownership), {why});
  }

  void add(const DeletedTopic& deleted) {
    put(deleted);
    for (const std::string& keys :
         {keys_of_owners(deleted.topic), keys_of_retained(deleted.topic)}) {
      for (const Record* record : state_.in_order(keys))
        state_.erase(key_of(*record), {EndReason::deleted});
    }
  }

  // Must replace earlier events by the same rules as the broker's store of retained events.
  void add(const RetainedRecord& event) {
    const auto earlier = state_.all<RetainedRecord>(keys_of_retained(event.topic));
    std::size_t staying = 0;
    std::for_each(earlier.rbegin(), earlier.rend(), [&](const RetainedRecord* old) {
      const bool is_crowded_out =
          staying + 1 >= realm::RetainedEvents::kMaxFilters && !old->audience.is_null();
      const bool is_replaced = event.audience.is_null() || event.audience == old->audience;
      if (is_replaced || is_crowded_out) {
        if (!is_replaced) supersede(*old);
        state_.erase(key_of(*old), {.replaced = true});
      } else {
        ++staying;
      }
    });
    put(event);
  }

  // Marks the topic's event without a recipient list as stale for the dropped event's recipients.
  void supersede(const RetainedRecord& dropped) {
    const RetainedRecord* present = state_.find(RetainedRecord{.topic = dropped.topic});
    if (present == nullptr || present->is_superseded) return;
    const auto& audiences = present->superseded_for;
    if (std::find(audiences.begin(), audiences.end(), dropped.audience) != audiences.end()) return;
    state_.modify(key_of(RetainedRecord{.topic = dropped.topic}), [&](Record& record) {
      auto& event = std::get<RetainedRecord>(record);
      event.superseded_for.push_back(dropped.audience);
      event.is_superseded = event.superseded_for.size() > realm::RetainedEvents::kMaxSuperseded;
      if (event.is_superseded) event.superseded_for.clear();
    });
  }

  void add(const SlowSession& slow) {
    if (belongs_to_author(slow.session)) put(slow);
  }
  void add(const TestamentRecord& testament) {
    if (belongs_to_author(testament.session)) put(testament);
  }
  // Only the rules create these records, so an entry cannot add them.
  void add(const Leader& /*record*/) {}
  void add(const OrphanedTestament& /*record*/) {}

  template <class Kind>
  void remove(const Kind& record, EndReason why) {
    state_.erase(key_of(record), {why});
  }

  ClusterState& state_;
  const StateEntry& entry_;
  Position position_;
};

void ClusterState::apply(const StateEntry& entry, Position position) {
  Rules(*this, entry, position).apply();
}

}  // namespace spillway::cluster
