// Plugs provider listen into a realm.
#include <chrono>
#include <random>

#include "meta/listen_api.hpp"
#include "router/feature.hpp"

namespace spillway::router {
namespace {

namespace listen = realm::listen;

// Epochs start from the time of day, so that they also grow across a restart.
listen::Epoch epoch_at_start() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto microseconds = std::chrono::floor<std::chrono::microseconds>(now).count();
  return listen::Epoch{static_cast<std::uint64_t>(microseconds)};
}

class ListenFeature final : public Feature {
 public:
  explicit ListenFeature(const FeatureContext& context)
      : hosts_scheduler_(context.host.make_scheduler
                             ? context.host.make_scheduler(context.config.name)
                             : nullptr),
        coordinator_(context.realm, context.config.listen, scheduler_for(context.config), ledger_) {
    meta::add_listen_api(context.realm.procedures(), coordinator_);
  }

  void reconfigure(const RealmConfig& config) override {
    coordinator_.reconfigure(config.listen, scheduler_for(config));
  }

  void add_metrics(meta::Metrics& metrics) const override {
    const listen::Allocator::Counts& counts = coordinator_.allocator().counts();
    metrics.gauge("spillway_listen_providers", "Sessions that have a listener.")
        .add(coordinator_.roster().size());
    metrics.gauge("spillway_listen_owned_topics", "Topics with an owner, once for each group.")
        .add(counts.owned);
    metrics
        .gauge("spillway_listen_unowned_topics",
               "Wanted topics that no listener is left to be asked for.")
        .add(counts.parked);
    metrics.counter("spillway_listen_assignments_total", "Times that a topic got an owner.")
        .add(counts.assignments);
  }

 private:
  std::shared_ptr<Scheduler> scheduler_for(const RealmConfig& config) const {
    if (hosts_scheduler_) return hosts_scheduler_;
    return policy::make_scheduler(config.listen.scheduler, std::random_device{}());
  }

  std::shared_ptr<Scheduler> hosts_scheduler_;
  listen::LocalLedger ledger_{epoch_at_start()};
  listen::Coordinator coordinator_;
};

}  // namespace

std::unique_ptr<Feature> make_listen(const FeatureContext& context) {
  return std::make_unique<ListenFeature>(context);
}

}  // namespace spillway::router
