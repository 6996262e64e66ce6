// Collects the entries of spillway.session.parked from the other nodes. Owned by the realm's
// thread.
#pragma once

#include <map>
#include <set>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

class ParkedListRelay {
 public:
  ParkedListRelay(const Environment& environment, PeerLinks& links);

  // See resume::OtherNodes::add_parked().
  void collect(Value entries, const resume::ParkedQuery& wanted, std::function<void(Value)> done);

 private:
  struct Query {
    Value entries;
    resume::ParkedQuery wanted;
    std::function<void(Value)> done;
    Instant deadline;
    std::set<MemberId> awaited;
  };

  void on_request(PeerLink& link, wire::Reader& fields) const;
  void on_report(PeerLink& link, wire::Reader& fields);
  void finish_overdue();
  void finish(std::uint64_t id);

  const Environment& environment_;
  PeerLinks& links_;
  std::map<std::uint64_t, Query> queries_;
  std::uint64_t last_query_ = 0;
  Timer timer_{environment_.timers(), [this] { finish_overdue(); }};
};

}  // namespace spillway::cluster
