// Streams, queues and schedules, plugged into one realm over any store. It belongs to the realm's
// thread. The store must not answer once this is gone.
#pragma once

#include <set>

#include "meta/streams/appends.hpp"
#include "meta/streams/follow_api.hpp"
#include "meta/streams/queue_api.hpp"
#include "meta/streams/reads.hpp"
#include "meta/streams/schedule_api.hpp"

namespace spillway::meta::streams {

class Service : public realm::Observer {
 public:
  Service(realm::Realm& realm, Store& store, const Settings& settings, WallClock wall_clock);

  // Adds streams and changes retention. It logs what needs a restart.
  void reconfigure(const Settings& settings);

  const std::map<std::string, StreamSettings>& streams() const { return context_.streams(); }

 private:
  void configure(const std::string& stream);
  void sweep();
  void on_shutdown() override;

  Context context_;
  Appends appends_{context_};
  Reads reads_{context_};
  FollowApi follows_{context_};
  QueueApi queues_{context_};
  ScheduleApi schedules_{context_};
  std::map<std::string, store::streams::Retention> retentions_;
  std::set<std::string> unconfigured_;  // because the store failed
  Timer next_sweep_;
};

}  // namespace spillway::meta::streams
