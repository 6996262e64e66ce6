// Keeps a former owner's event from following its successor's. An owner's event is stamped with
// each group and epoch in which it owns the topic. It belongs to the realm's thread.
#pragma once

#include <map>
#include <string>

#include "cluster/link/links.hpp"

namespace spillway::cluster {

inline void add_stamp(std::string& stamps, const Ownership& ownership) {
  wire::put(stamps, ownership.group, ownership.epoch);
}

class EpochFilter final : private Links::Observer {
 public:
  EpochFilter(const Environment& environment, const Membership& membership, Links& links);

  // Whether a later epoch has been let through for every one of the stamps.
  bool is_stale(std::string_view topic, std::string_view stamps) const;
  void let_through(std::string_view topic, std::string_view stamps);

 private:
  // A mark says that nothing behind it on the link is from an owner who had been replaced by then.
  struct Marks {
    Epoch sent{};
    Epoch received{};
  };

  void on_link_opened(Link& link) override;
  void on_link_closed(MemberId member) override { marks_.erase(member); }

  void sweep();

  const Membership& membership_;
  Links& links_;
  std::map<MemberId, Marks> marks_;
  Epoch horizon_{};  // which every node has passed, so that nothing up to it need be remembered
  std::map<std::string, std::map<std::string, Epoch, std::less<>>, std::less<>> latest_;
  Timer sweeper_;
};

}  // namespace spillway::cluster
