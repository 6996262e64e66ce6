// A realm's Store in a cluster. Events are kept in JetStream streams, and queues and schedules in
// the store log, which every node applies. Owned by the realm's thread.
#pragma once

#include <memory>

#include "cluster/log.hpp"
#include "cluster/membership_view.hpp"
#include "cluster/settings.hpp"
#include "cluster/store/index/index_format.hpp"
#include "store/store.hpp"

namespace spillway::cluster::jetstore {

// The bus, the timers and the membership view must outlive the store.
struct StoreContext {
  Bus& bus;
  Timers& timers;
  const Settings& settings;
  std::string realm;
  OpenLog open_log;
  MembershipView& membership;
  IndexShape index_shape;
};

// The destructor, like flush(), calls Bus::flush() if any request is pending.
class ClusterStore : public store::Store {
 public:
  // Whether every configured stream exists, and the log has caught up.
  virtual bool ready() const = 0;
  // `refused` means that retrying cannot help, as when other nodes define a stream differently.
  virtual std::optional<ClusterError> error() const = 0;
};

// Does not wait for the network.
std::unique_ptr<ClusterStore> open_cluster_store(const StoreContext& context);

}  // namespace spillway::cluster::jetstore
