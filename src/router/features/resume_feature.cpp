// The Feature that carries a realm's parked sessions over a restart, and reports on them.
#include "resume/state_file.hpp"
#include "router/features/feature.hpp"

namespace spillway::router {
namespace {

class ResumeFeature final : public Feature {
 public:
  explicit ResumeFeature(const FeatureContext& context)
      : registry_(context.resumable_clients),
        file_(
            registry_,
            context.directory.path() / (store::file_name_of(context.config.name) + ".resume"),
            [&directory = context.directory] { return directory.claim(); },
            context.cluster != nullptr) {
    // The first task of the realm, so that the subscriptions are back before anything is published.
    context.loop.post([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) file_.load();
    });
  }

  void reconfigure(const config::RealmConfig& config) override {
    registry_.reconfigure(config.resume);
  }

  void finish(Duration shutdown_timeout) override {
    file_.save(std::max<Duration>(shutdown_timeout, kMinSaveTime));
  }

  void add_metrics(meta::Metrics& metrics) const override {
    const resume::Counters& counters = registry_.counters();
    metrics.gauge("spillway_parked_sessions", "Clients that are away, and may resume.")
        .add(registry_.parked().size());
    metrics.counter("spillway_resumes_total", "Logins of resumable clients.")
        .add(counters.resumed, {{"outcome", "resumed"}})
        .add(counters.lost, {{"outcome", "lost"}})
        .add(counters.fresh, {{"outcome", "new"}});
    const auto expired =
        metrics.counter("spillway_parked_expired_total",
                        "Parked sessions that ended before their client came back.");
    for (const auto& [why, count] : counters.expired)
      expired.add(count, {{"reason", name_of(why)}});
    metrics
        .gauge("spillway_resume_bytes",
               "Memory of unconfirmed events and parked subscriptions, which cannot spill.")
        .add(registry_.context().memory.bytes());
  }

 private:
  // A shutdown_timeout of zero is meant for slow clients, not for the disk.
  static constexpr std::chrono::seconds kMinSaveTime{1};

  resume::Registry& registry_;
  resume::StateFile file_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // a later feature may fail to start
};

}  // namespace

std::unique_ptr<Feature> make_resume(const FeatureContext& context) {
  return std::make_unique<ResumeFeature>(context);
}

}  // namespace spillway::router
