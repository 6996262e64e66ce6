// The scheduler of a realm's listen: the embedding program's, or else the configured one. It
// belongs to the realm's thread.
#pragma once

#include <memory>
#include <random>

#include "router/feature.hpp"

namespace spillway::router {

class SchedulerChoice {
 public:
  explicit SchedulerChoice(const FeatureContext& context)
      : from_host_(context.host.make_scheduler ? context.host.make_scheduler(context.config.name)
                                               : nullptr) {}

  std::shared_ptr<Scheduler> for_config(const RealmConfig& config) const {
    if (from_host_) return from_host_;
    return policy::make_scheduler(config.listen.scheduler, std::random_device{}());
  }

 private:
  std::shared_ptr<Scheduler> from_host_;
};

}  // namespace spillway::router
