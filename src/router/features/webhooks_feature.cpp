// The Feature that runs a realm's webhooks.
#include "router/features/feature.hpp"
#include "webhooks/service.hpp"

namespace spillway::router {
namespace {

class WebhooksFeature final : public Feature {
 public:
  WebhooksFeature(const FeatureContext& context, std::function<bool()> is_realm_ready)
      : http_(context.loop),
        service_(
            {context.realm, std::bind_front(&transports::HttpClient::send, &http_),
             [] {
               return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
             },
             std::move(is_realm_ready)},
            context.config.webhooks) {}

  void reconfigure(const config::RealmConfig& config) override {
    service_.reconfigure(config.webhooks);
  }
  void add_metrics(meta::Metrics& metrics) const override { service_.add_metrics(metrics); }

 private:
  transports::HttpClient http_;
  webhooks::Service service_;
};

}  // namespace

std::unique_ptr<Feature> make_webhooks(const FeatureContext& context,
                                       std::function<bool()> is_realm_ready) {
  return std::make_unique<WebhooksFeature>(context, std::move(is_realm_ready));
}

}  // namespace spillway::router
