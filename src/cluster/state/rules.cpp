// What each entry does to the state, and when it does nothing. The first claim in the log wins.
#include <algorithm>

#include "cluster/state/state.hpp"
#include "realm/retained_events.hpp"

namespace spillway::cluster {

class State::Rules {
 public:
  Rules(State& state, const Entry& entry, Position position)
      : state_(state), entry_(entry), position_(position) {}

  void apply() {
    if (!is_entitled()) return;
    switch (entry_.verb) {
      case Entry::Verb::add:
        return std::visit([this](const auto& fact) { add(fact); }, entry_.fact);
      case Entry::Verb::remove:
        return std::visit([this](const auto& fact) { remove(fact, entry_.why); }, entry_.fact);
      case Entry::Verb::renew:
      case Entry::Verb::renew_and_lead:
        return renew();
    }
  }

 private:
  // What a member says after its expulsion, or a leader after its term, comes too late.
  bool is_entitled() const {
    const bool by_member = state_.renewals_.contains(entry_.author);
    if (const auto* member = std::get_if<Member>(&entry_.fact)) {
      if (entry_.verb == Entry::Verb::add) return true;
      if (entry_.verb != Entry::Verb::remove) return by_member;
      const auto renewal = state_.renewals_.find(member->id);
      return renewal != state_.renewals_.end() &&
             (member->id == entry_.author || renewal->second == entry_.provided);
    }
    if (entry_.provided == 0) return by_member;
    const Leader* leader = state_.find(Leader{});
    return leader != nullptr && leader->term == entry_.provided;
  }

  void renew() {
    state_.renewals_[entry_.author] = position_;
    remove(Resigned{entry_.author}, Ending::given_up);
    if (entry_.verb == Entry::Verb::renew_and_lead) put(Leader{entry_.author, position_});
  }

  void put(Fact fact) { state_.add(std::move(fact), position_); }
  bool is_authors(SessionId session) const {
    const Profile* profile = state_.find(Profile{session});
    return profile != nullptr && profile->member == entry_.author;
  }

  void add(Member member) {
    for (const Member* other : state_.all<Member>()) {
      if (other->node != member.node) continue;
      if (other->process != member.process) return;
      remove(Member{other->id}, Ending::cluster);
    }
    member.id = MemberId{position_};
    state_.renewals_[member.id] = position_;
    put(std::move(member));
  }

  void remove(const Member& member, Ending why) {
    state_.renewals_.erase(member.id);
    state_.erase(key_of(member), {why});
    depose(member.id);
    for (const Profile* profile : sessions_of(member.id)) {
      if (why == Ending::heartbeat) {
        for (const auto* bequest : state_.all<Bequeathed>(keys_of_session(profile->session))) {
          put(Orphaned{*bequest, profile->identity});
        }
      }
      remove(Profile{profile->session}, Ending::cluster);
    }
    remove(Resigned{member.id}, Ending::cluster);
  }

  void add(const Resigned& /*fact*/) {
    put(Resigned{entry_.author});
    depose(entry_.author);
    for (const Profile* profile : sessions_of(entry_.author)) {
      for (const auto* listening : state_.all<Listening>(keys_of_session(profile->session))) {
        disown(*listening, Ending::cluster);
      }
    }
  }

  void depose(MemberId member) {
    const Leader* leader = state_.find(Leader{});
    if (leader != nullptr && leader->member == member) remove(Leader{}, Ending::cluster);
  }

  std::vector<const Profile*> sessions_of(MemberId member) const {
    auto profiles = state_.all<Profile>();
    std::erase_if(profiles, [&](const Profile* profile) { return profile->member != member; });
    return profiles;
  }

  void add(Profile profile) {
    profile.member = entry_.author;
    put(std::move(profile));
  }

  void remove(const Profile& profile, Ending why) {
    const auto facts = state_.in_order(keys_of_session(profile.session));
    std::for_each(facts.rbegin(), facts.rend(), [&](const Fact* fact) {
      if (const auto* listening = std::get_if<Listening>(fact)) disown(*listening, why);
      state_.erase(key_of(*fact), {why});
    });
  }

  void add(const Subscribed& subscribed) {
    if (!is_authors(subscribed.session)) return;
    put(subscribed);
    if (subscribed.match == wamp::Match::exact) remove(Deleted{subscribed.pattern}, entry_.why);
  }

  void add(const Registered& callee) {
    const auto shared = state_.procedures_.find({callee.match, callee.procedure});
    if (shared != state_.procedures_.end() && !callee.terms.can_share(shared->second.invoke))
      return;
    if (is_authors(callee.session)) put(callee);
  }

  void add(const Listening& listening) {
    if (!is_authors(listening.session)) return;
    if (listening.standing) remove(Deleted{listening.pattern}, entry_.why);
    put(listening);
  }

  void remove(const Listening& listening, Ending why) {
    if (state_.find(listening) == nullptr) return;
    disown(listening, why);
    state_.erase(key_of(listening), {why});
  }

  void disown(const Listening& listening, Ending why) {
    const std::pair listener{listening.session, listening.listener};
    for (auto owned = state_.owned_.find(listener); owned != state_.owned_.end();
         owned = state_.owned_.find(listener)) {
      state_.erase(std::string(*owned->second.begin()), {why});
    }
  }

  void add(Ownership claim) {
    const Profile* profile = state_.find(Profile{claim.session});
    const Ownership* present = state_.find(claim);
    if (profile == nullptr || state_.find(Resigned{profile->member}) != nullptr ||
        state_.find(Listening{claim.session, claim.listener}) == nullptr ||
        state_.find(Deleted{claim.topic}) != nullptr ||
        (present != nullptr && present->epoch != claim.replaces)) {
      return;
    }
    state_.erase(key_of(claim), {entry_.why, true});
    claim.epoch = state_.last_epoch_ = std::max(claim.epoch, next_id(state_.last_epoch_));
    put(std::move(claim));
  }

  void remove(const Ownership& ownership, Ending why) {
    const Ownership* present = state_.find(ownership);
    if (present != nullptr && present->epoch == ownership.epoch)
      state_.erase(key_of(ownership), {why});
  }

  void add(const Deleted& deleted) {
    put(deleted);
    for (const std::string& keys :
         {keys_of_owners(deleted.topic), keys_of_retained(deleted.topic)}) {
      for (const Fact* fact : state_.in_order(keys)) state_.erase(key_of(*fact), {Ending::deleted});
    }
  }

  // As RetainedEvents::keep() has it.
  void add(const Retained& event) {
    const auto earlier = state_.all<Retained>(keys_of_retained(event.topic));
    std::size_t staying = 0;
    std::for_each(earlier.rbegin(), earlier.rend(), [&](const Retained* old) {
      const bool is_crowded_out =
          staying + 1 >= realm::RetainedEvents::kMostAudiences && !old->audience.is_null();
      if (event.audience.is_null() || event.audience == old->audience || is_crowded_out) {
        state_.erase(key_of(*old), {.replaced = true});
      } else {
        ++staying;
      }
    });
    put(event);
  }

  void add(const Slow& slow) {
    if (is_authors(slow.session)) put(slow);
  }
  void add(const Bequeathed& bequest) {
    if (is_authors(bequest.session)) put(bequest);
  }
  // These come only from the rules themselves.
  void add(const Leader& /*fact*/) {}
  void add(const Orphaned& /*fact*/) {}

  template <class Kind>
  void remove(const Kind& fact, Ending why) {
    state_.erase(key_of(fact), {why});
  }

  State& state_;
  const Entry& entry_;
  Position position_;
};

void State::apply(const Entry& entry, Position position) { Rules(*this, entry, position).apply(); }

}  // namespace spillway::cluster
