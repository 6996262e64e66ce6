// Discards an event from a topic's former owner that arrives after an event from its successor. An
// owner's events carry stamps: the group and epoch of each of its ownerships of the topic. Owned by
// the realm's thread.
#pragma once

#include <map>
#include <string>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

inline void add_stamp(std::string& stamps, const Ownership& ownership) {
  wire::put(stamps, ownership.group, ownership.epoch);
}

class EpochFilter final : private PeerLinks::Observer {
 public:
  EpochFilter(const Environment& environment, const Membership& membership, PeerLinks& links);

  // Whether, for every stamp, an event with a later epoch has already been delivered.
  bool is_stale(std::string_view topic, std::string_view stamps) const;
  void note_delivered(std::string_view topic, std::string_view stamps);

 private:
  // An epoch mark promises that no later message on the link is from an owner that had been
  // replaced by that epoch.
  struct Marks {
    Epoch sent{};
    Epoch received{};
  };

  void on_link_opened(PeerLink& link) override;
  void on_link_closed(MemberId member) override { marks_.erase(member); }

  void sweep();

  const Membership& membership_;
  PeerLinks& links_;
  std::map<MemberId, Marks> marks_;
  Epoch horizon_{};  // the lowest mark of all nodes; epochs up to it can be forgotten
  std::map<std::string, std::map<std::string, Epoch, std::less<>>, std::less<>> latest_;
  Timer sweeper_;
};

}  // namespace spillway::cluster
