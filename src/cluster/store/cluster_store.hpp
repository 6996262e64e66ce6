// The store of a realm in a cluster: events in JetStream's streams, and queues and schedules in a
// log that every node applies. It belongs to the realm's thread.
#pragma once

#include <memory>

#include "cluster/log.hpp"
#include "cluster/settings.hpp"
#include "cluster/standing.hpp"
#include "store/streams/store.hpp"

namespace spillway::cluster::jetstore {

// The bus, the timers and the standing must outlive the store.
struct StoreContext {
  Bus& bus;
  Timers& timers;
  const Settings& settings;
  std::string realm;
  OpenLog open_log;
  Standing& standing;
};

// Its destructor, like flush(), uses Bus::flush if anything is unanswered.
class ClusterStore : public store::streams::Store {
 public:
  // Every configured stream is there, and the log has caught up.
  virtual bool ready() const = 0;
  // `refused` is for what waiting cannot mend, such as a stream that other nodes define otherwise.
  virtual std::optional<Trouble> trouble() const = 0;
};

// It does not wait for the network.
std::unique_ptr<ClusterStore> open_cluster_store(const StoreContext& context);

}  // namespace spillway::cluster::jetstore
