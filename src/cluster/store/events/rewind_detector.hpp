// Queries a JetStream stream's state, and detects a rewind: the loss of its newest messages, as
// when a server loses unsynced writes or is restored from a backup. A message is identified by its
// sequence and its NATS timestamp. Owned by the realm's thread.
#pragma once

#include "cluster/store/retrying_requester.hpp"

namespace spillway::cluster::jetstore {

class RewindDetector {
 public:
  struct Report {
    Value info;  // as STREAM.INFO gives it, or null if there is no such stream
    // Set after a rewind: the sequence of the last message that is known to be unchanged.
    std::optional<std::uint64_t> kept;
    // The stream's new leader has an older message at a known sequence, as a replica of nats-server
    // 2.9.10 can after a freeze.
    struct Renumbered {
      std::uint64_t message;
      std::string former_leader, leader;
    };
    std::optional<Renumbered> renumbered;
  };

  RewindDetector(RetryingRequester& requester, std::string stream);

  // `least` is a sequence that the stream is known to have reached. Runs must not overlap.
  void run(std::uint64_t least, Callback<Report> callback);

 private:
  // The fields of one STREAM.INFO reply.
  struct Extent {
    std::uint64_t first = 1;
    std::uint64_t last = 0;
    std::string last_time;
    std::string leader;
  };

  void ask();
  void on_info(Value info);
  bool is_shortfall_certain();
  void compare();
  void find_kept(std::uint64_t unchanged, std::uint64_t at_most);
  void finish();
  void fail(const Failure& failure);

  RetryingRequester& requester_;
  const std::string stream_;
  std::optional<Extent> former_;
  Extent present_;
  std::uint64_t least_ = 0;
  Report report_;
  Callback<Report> callback_;
  Instant began_;
  std::optional<Instant> short_since_;  // reset if the leader changes or has no quorum
  Timer next_try_;
};

}  // namespace spillway::cluster::jetstore
