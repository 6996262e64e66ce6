// Keeps the retained events of every node alike: the shared log's, with this node's own on top
// until the log has them. It belongs to the realm's thread.
#pragma once

#include <map>
#include <string>

#include "cluster/sessions/holdback.hpp"

namespace spillway::cluster {

class Retention final : private Part {
 public:
  Retention(const Environment& environment, Membership& membership, Holdback& holdback);

  void retain(const realm::Publication& publication);

 private:
  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_entered() override;

  void keep(const Retained& event);
  void keep_own(const std::string& keys);

  realm::Realm& realm_;
  Membership& membership_;
  Holdback& holdback_;
  std::map<std::string, Retained> unsettled_;  // by key
};

}  // namespace spillway::cluster
