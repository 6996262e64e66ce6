// Plugs streams, queues and schedules into a realm.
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
  StreamsFeature(const FeatureContext& context, store::streams::Store& store,
                 std::unique_ptr<store::streams::Store> own_store = {})
      : own_store_(std::move(own_store)),
        service_(context.realm, store, context.config.streams, system_time),
        inventory_(context.realm, store, service_.streams()) {}

  void reconfigure(const RealmConfig& config) override { service_.reconfigure(config.streams); }
  void refresh_metrics(const std::function<void()>& done) override { inventory_.refresh(done); }
  void add_metrics(meta::Metrics& metrics) const override { inventory_.add_metrics(metrics); }

 private:
  std::unique_ptr<store::streams::Store> own_store_;
  meta::streams::Service service_;
  meta::StreamInventory inventory_;
};

}  // namespace

std::unique_ptr<Feature> make_streams(const FeatureContext& context) {
  auto sqlite = store::streams::open_sqlite_store(
      context.directory, context.config.name, !context.config.streams.streams.empty(),
      std::bind_front(&transports::EventLoop::post, &context.loop));
  store::streams::Store& store = *sqlite;
  return std::make_unique<StreamsFeature>(context, store, std::move(sqlite));
}

std::unique_ptr<Feature> make_streams_on(const FeatureContext& context,
                                         store::streams::Store& store) {
  return std::make_unique<StreamsFeature>(context, store);
}

}  // namespace spillway::router
