// Adds streams, queues and schedules to one realm, over any Store. Owned by the realm's thread. The
// store must not call back once this is destroyed.
#pragma once

#include <set>

#include "streams/append_api.hpp"
#include "streams/inventory.hpp"
#include "streams/queues/queue_api.hpp"
#include "streams/readers/follow_api.hpp"
#include "streams/readers/read_api.hpp"
#include "streams/schedules/schedule_api.hpp"

namespace spillway::streams {

class Service : public realm::Observer {
 public:
  Service(realm::Realm& realm, Store& store, const Settings& settings, WallClock wall_clock);

  // Adds streams and changes retention. Logs the changes that need a restart.
  void reconfigure(const Settings& settings);

  const std::map<std::string, StreamSettings>& streams() const { return context_.streams(); }
  StreamInventory& inventory() { return inventory_; }
  const StreamInventory& inventory() const { return inventory_; }

 private:
  void configure(const std::string& stream);
  void on_rewind(const std::string& stream, Sequence kept);
  void expect_sweep();
  void sweep_when_due();
  void sweep();
  void on_shutdown() override;

  Context context_;
  AppendApi appends_{context_};
  ReadApi reads_{context_};
  FollowApi follows_{context_};
  QueueApi queues_{context_};
  ScheduleApi schedules_{context_};
  StreamInventory inventory_{context_};
  std::set<std::string> unconfigured_;  // streams whose configure() failed, to be retried
  bool sweeping_ = false;
  Instant no_sweep_before_;
  Timer next_sweep_;  // runs only while the store has something to sweep
};

}  // namespace spillway::streams
