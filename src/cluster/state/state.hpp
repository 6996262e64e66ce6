// The facts that hold, and the rules by which an entry changes them. Every node comes to the same
// state from the same entries. It does no I/O, and belongs to the realm's thread.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cluster/state/facts.hpp"

namespace spillway::cluster {

struct Removal {
  Ending why = Ending::given_up;
  bool replaced = false;  // what takes its place follows at once
};

class State {
 public:
  // Hears of each change as it is made, and must not change the state. A member goes before what
  // rests on it, and anything else after.
  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void on_added(const Fact& /*fact*/) {}
    virtual void on_removed(const Fact& /*fact*/, Removal /*removal*/) {}
  };

  explicit State(Watcher& watcher) : watcher_(watcher) {}

  // An entry that breaks a rule changes nothing.
  void apply(const Entry& entry, Position position);

  // The fact with the same key.
  template <class Kind>
  const Kind* find(const Kind& like) const {
    const auto found = facts_.find(key_of(like));
    return found == facts_.end() ? nullptr : &std::get<Kind>(found->second.fact);
  }
  // Those of one kind whose keys start so, from the oldest.
  template <class Kind>
  std::vector<const Kind*> all(const std::string& keys = keys_of_kind<Kind>()) const {
    std::vector<const Kind*> of_kind;
    for (const Fact* fact : in_order(keys)) {
      if (const auto* one = std::get_if<Kind>(fact)) of_kind.push_back(one);
    }
    return of_kind;
  }
  // Each after those that it rests on, and those of one kind from the oldest.
  std::vector<const Fact*> in_order(const std::string& keys = {}) const;

  // The position of each member's last renewal.
  const std::map<MemberId, Position>& renewals() const { return renewals_; }
  Epoch last_epoch() const { return last_epoch_; }
  // It leaves out the renewals, so that it stands still in a cluster where nothing happens.
  std::uint64_t checksum() const { return checksum_; }

  std::string snapshot() const;
  // The watcher hears nothing of it.
  std::optional<Failure> restore(std::string_view snapshot);

 private:
  struct Held {
    Fact fact;
    Position since = 0;
    std::uint64_t fingerprint = 0;
  };
  struct Shared {
    realm::Invoke invoke{};
    std::size_t callees = 0;
  };
  class Rules;

  const Fact& insert(Fact fact, Position since);
  // Both tell the watcher. Neither minds a fact that is there already, or is not.
  void add(Fact fact, Position since);
  void erase(const std::string& key, Removal removal);
  void index(const Fact& fact, const std::string& key, bool holds);

  Watcher& watcher_;
  std::map<std::string, Held> facts_;
  std::map<MemberId, Position> renewals_;
  Epoch last_epoch_{};
  std::uint64_t checksum_ = 0;
  std::map<std::pair<wamp::Match, std::string>, Shared> procedures_;
  // The keys of each listener's ownerships.
  std::map<std::pair<SessionId, ListenerId>, std::set<std::string>> owned_;
};

}  // namespace spillway::cluster
