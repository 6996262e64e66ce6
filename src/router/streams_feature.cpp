#include "meta/stream_inventory.hpp"
#include "meta/streams/service.hpp"
#include "router/feature.hpp"
#include "store/streams/sqlite_store.hpp"

namespace spillway::router {
namespace {

store::streams::Time system_time() {
  return std::chrono::floor<store::streams::Time::duration>(std::chrono::system_clock::now());
}

class StreamsFeature final : public Feature {
 public:
  explicit StreamsFeature(const FeatureContext& context)
      : store_(store::streams::open_sqlite_store(
            context.directory, context.config.name, !context.config.streams.streams.empty(),
            std::bind_front(&transports::EventLoop::post, &context.loop))),
        service_(context.realm, *store_, context.config.streams, system_time),
        inventory_(context.realm, *store_, service_.streams()) {}

  void reconfigure(const RealmConfig& config) override { service_.reconfigure(config.streams); }
  void refresh_metrics(const std::function<void()>& done) override { inventory_.refresh(done); }
  void add_metrics(meta::Metrics& metrics) const override { inventory_.add_metrics(metrics); }

 private:
  std::unique_ptr<store::streams::Store> store_;
  meta::streams::Service service_;
  meta::StreamInventory inventory_;
};

}  // namespace

std::unique_ptr<Feature> make_streams(const FeatureContext& context) {
  return std::make_unique<StreamsFeature>(context);
}

}  // namespace spillway::router
