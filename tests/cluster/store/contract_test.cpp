// The Store contract tests, run on three nats-servers.
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {

// Each open() starts a new leader, and expels the previous one.
struct JetStreamBackEnd {
  static constexpr bool kKeysGoByEventTime = false;
  static constexpr std::size_t kMaxOverhead = 200;

  std::unique_ptr<Store> open() {
    if (!cluster.nodes.empty()) cluster.expel(cluster.nodes.back());
    StoreNode& node = cluster.start();
    cluster.elect(node);
    cluster.loop.run_until([&] { return node.store->ready(); });
    return std::move(node.store);
  }

  StoreCluster cluster;
};

}  // namespace spillway::cluster::jetstore

#define BACK_ENDS cluster::jetstore::JetStreamBackEnd
#include "store/contract_cases.hpp"
