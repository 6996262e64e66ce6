// Plugs provider listen into a realm.
#include "meta/listen_api.hpp"
#include "router/feature.hpp"
#include "router/scheduler_choice.hpp"

namespace spillway::router {
namespace {

namespace listen = realm::listen;

class ListenFeature final : public Feature {
 public:
  explicit ListenFeature(const FeatureContext& context)
      : schedulers_(context),
        coordinator_(context.realm, context.config.listen, schedulers_.for_config(context.config),
                     ledger_) {
    meta::add_listen_api(context.realm.procedures(), coordinator_);
  }

  void reconfigure(const RealmConfig& config) override {
    coordinator_.reconfigure(config.listen, schedulers_.for_config(config));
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
  SchedulerChoice schedulers_;
  // Epochs start from the wall clock, so that they also grow across a restart.
  listen::LocalLedger ledger_{listen::Epoch{microseconds_since_1970()}};
  listen::Coordinator coordinator_;
};

}  // namespace

std::unique_ptr<Feature> make_listen(const FeatureContext& context) {
  return std::make_unique<ListenFeature>(context);
}

}  // namespace spillway::router
