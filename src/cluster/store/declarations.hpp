// This node's definitions of streams, and their agreement with those of the other nodes. It belongs
// to the realm's thread.
#pragma once

#include "cluster/store/hub.hpp"

namespace spillway::cluster::jetstore {

class Declarations {
 public:
  Declarations(Hub& hub, const StoreContext& context);

  void configure(const std::string& stream, Definition definition, Done done);
  // The shared state, or this node's standing, may have changed.
  void review();

  bool is_ready() const;
  std::optional<Trouble> trouble() const;

 private:
  using Claim = entry::Declare::Claim;

  struct Own {
    Definition definition;
    Claim claim = Claim::starting;
    std::optional<MemberId> declared_as;
    bool in_force = false;  // NATS has it, with its limits
    std::size_t under_way = 0;
  };

  void declare(const std::string& stream, Done done);
  void propose(const std::string& stream, const Done& done);
  void adjust(const std::string& stream, const Done& done);
  entry::Declare entry_for(const std::string& stream) const;
  std::string difference_in(const std::string& stream) const;
  // What keeps this node from starting beside the others.
  std::optional<std::string> difference() const;
  void try_again();

  Hub& hub_;
  const std::string realm_;
  // How long the members that were running before a crash may still count.
  const Duration grace_;
  std::map<std::string, Own> own_;
  bool has_started_ = false;
  std::optional<Instant> differs_since_;
  std::set<std::string> warned_of_;
  Timer next_try_;
};

}  // namespace spillway::cluster::jetstore
