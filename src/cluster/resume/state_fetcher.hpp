// Brings a resumable client's state to this node: when the client logs in here, or when the state's
// node is stopping and offers it. Owned by the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/resume/parked_list_relay.hpp"
#include "cluster/resume/state_directory.hpp"
#include "cluster/resume/state_transfers.hpp"

namespace spillway::cluster {

class StateFetcher final : private resume::OtherNodes, private MembershipObserver {
 public:
  // All of these must outlive the fetcher.
  struct Dependencies {
    Membership& membership;
    PeerLinks& links;
    StateDirectory& directory;
    StateTransfers& transfers;
    ParkedListRelay& parked_lists;
  };

  StateFetcher(const Environment& environment, const Dependencies& deps);

 private:
  // The search for one login's state.
  struct Search {
    Instant deadline;
    SessionId asking{};         // the holder whose answer is awaited
    std::set<SessionId> asked;  // holders that no longer have the state
    bool has_loss = false;      // which also condemns a state that is found later
  };

  bool fetch(const resume::Key& key) override;
  bool is_informed() const override { return deps_.membership.holds_lease(); }
  void on_lost(const resume::Key& key, resume::Loss loss) override {
    deps_.directory.announce_loss(key, loss);
  }
  void add_parked(Value entries, const resume::ParkedQuery& query,
                  std::function<void(Value)> done) override {
    deps_.parked_lists.collect(std::move(entries), query, std::move(done));
  }

  void on_lease_changed() override;
  void on_node_left() override;
  void on_offer(PeerLink& link, wire::Reader& fields);
  void on_outcome(const resume::Key& key, StateTransfers::Outcome outcome);
  // Asks the next holder. Returns false, and ends the search, if none is left.
  bool ask_next(const resume::Key& key);
  void continue_search(const resume::Key& key);
  void retry_later(const resume::Key& key);
  void note_loss(const resume::Key& key);

  const Environment& environment_;
  resume::Registry& registry_;
  Dependencies deps_;
  std::map<resume::Key, Search> searches_;
  std::set<resume::Key> to_retry_;
  Instant await_lease_until_;
  Timer retry_timer_;
};

}  // namespace spillway::cluster
