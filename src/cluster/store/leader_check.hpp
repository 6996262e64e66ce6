// Notices when a stream's new leader numbers its events otherwise than the last one did, as a
// replica of nats-server 2.9.10 can after a freeze. It belongs to the realm's thread.
#pragma once

#include "cluster/store/site.hpp"

namespace spillway::cluster::jetstore {

class LeaderCheck {
 public:
  LeaderCheck(Site& site, std::function<void(const Failure&)> on_difference)
      : site_(site), on_difference_(std::move(on_difference)) {}

  // Before each poll of the site.
  void look();

 private:
  struct Sample {
    std::uint64_t message = 0;
    std::string id;
  };

  void take_sample();
  void compare();

  Site& site_;
  std::function<void(const Failure&)> on_difference_;
  std::string leader_;
  Sample newest_;
  Sample certain_;  // `leader_` was seen to lead after it was read, and so is whom it came from
  bool asking_ = false;
};

}  // namespace spillway::cluster::jetstore
