// The Feature that adds streams, queues and schedules to a realm.
#include <algorithm>

#include "router/features/feature.hpp"
#include "streams/service.hpp"

namespace spillway::router {
namespace {

store::Time system_time() {
  return std::chrono::floor<store::Time::duration>(std::chrono::system_clock::now());
}

class StreamsFeature final : public Feature {
 public:
  StreamsFeature(const FeatureContext& context, std::shared_ptr<store::Store> store)
      : store_(std::move(store)),
        service_(context.realm, *store_, context.config.streams, system_time) {}

  void reconfigure(const config::RealmConfig& config) override {
    service_.reconfigure(config.streams);
  }
  std::optional<std::string> key_needing_restart(const config::RealmConfig& config) const override {
    const auto& running = service_.streams();
    const auto runs = [&](const auto& stream) {
      const auto same = running.find(stream.name);
      return same != running.end() && same->second.topic == stream.topic &&
             same->second.match == stream.match;
    };
    const auto& wanted = config.streams.streams;
    if (running.size() == wanted.size() && std::ranges::all_of(wanted, runs)) return std::nullopt;
    return "realm.stream";
  }
  void refresh_metrics(const std::function<void()>& done) override {
    service_.inventory().refresh(done);
  }
  void add_metrics(meta::Metrics& metrics) const override {
    service_.inventory().add_metrics(metrics);
  }

 private:
  std::shared_ptr<store::Store> store_;
  streams::Service service_;
};

}  // namespace

std::unique_ptr<Feature> make_streams(const FeatureContext& context,
                                      std::shared_ptr<store::Store> store) {
  return std::make_unique<StreamsFeature>(context, std::move(store));
}

}  // namespace spillway::router
