// The Feature that adds provider listen to a realm.
#include "meta/listen_api.hpp"
#include "router/features/feature.hpp"

namespace spillway::router {
namespace {

class ListenFeature final : public Feature {
 public:
  explicit ListenFeature(const FeatureContext& context)
      : schedulers_(context),
        coordinator_(context.realm, context.config.listen, schedulers_.for_config(context.config),
                     arbiter_) {
    meta::add_listen_api(context.realm.procedures(), coordinator_);
  }

  void reconfigure(const config::RealmConfig& config) override {
    coordinator_.reconfigure(config.listen, schedulers_.for_config(config));
  }

  void add_metrics(meta::Metrics& metrics) const override {
    const listen::TopicAllocator::Counts& counts = coordinator_.allocator().counts();
    metrics.gauge("spillway_listen_providers", "Sessions that have a listener.")
        .add(coordinator_.listeners_by_session().size());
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
  SchedulerFactory schedulers_;
  // Epochs start from the wall clock, so that they also grow across a restart.
  listen::StandaloneArbiter arbiter_{listen::Epoch{microseconds_since_1970()}};
  listen::Coordinator coordinator_;
};

}  // namespace

std::unique_ptr<Feature> make_listen(const FeatureContext& context) {
  return std::make_unique<ListenFeature>(context);
}

}  // namespace spillway::router
