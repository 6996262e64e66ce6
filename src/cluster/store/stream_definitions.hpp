// Declares this node's stream definitions in the store log, and checks that they agree with the
// other nodes'. Owned by the realm's thread.
#pragma once

#include "cluster/store/store_core.hpp"

namespace spillway::cluster::jetstore {

class StreamDefinitions {
 public:
  StreamDefinitions(StoreCore& core, const StoreContext& context);

  void configure(const std::string& stream, StreamDefinition definition, Done done);
  // Call it when the store's state, or this node's membership, may have changed.
  void review();
  // Declares the streams again, since the log may have lost this node's declarations.
  void on_log_rewound();

  bool is_ready() const;
  std::optional<ClusterError> error() const;

 private:
  using Claim = entry::Declare::Claim;

  struct Own {
    StreamDefinition definition;
    Claim claim = Claim::starting;
    std::optional<MemberId> declared_as;
    bool in_force = false;  // the stream exists in NATS, with its limits
    std::size_t under_way = 0;
  };

  void declare(const std::string& stream, Done done);
  void propose(const std::string& stream, const Done& done);
  entry::Declare entry_for(const std::string& stream) const;
  std::string difference_in(const std::string& stream) const;
  // Describes a conflict with the running nodes that keeps this node from starting.
  std::optional<std::string> difference() const;
  void try_again();

  StoreCore& core_;
  const std::string realm_;
  // How long members from before a crash may stay in the state, and cause a false conflict.
  const Duration grace_;
  std::map<std::string, Own> own_;
  bool has_started_ = false;
  std::optional<Instant> differs_since_;
  std::set<std::string> warned_of_;
  Timer next_try_;
};

}  // namespace spillway::cluster::jetstore
