#include "router/features/tokens_feature.hpp"

#include "transports/http/http_client.hpp"

namespace spillway::router {
namespace {

class TokensFeature final : public Feature, private auth::TokenServices {
 public:
  TokensFeature(const FeatureContext& context, auth::AuthService& auth, AuthCallbackRunner& runner)
      : auth_(auth), runner_(runner), http_(context.loop) {
    auth.enable_tokens(*this);
    context.loop.post([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) auth_.start_tokens();
    });
  }

  void add_metrics(meta::Metrics& metrics) const override {
    for (const auto& [issuer, cache] : auth_.tokens().key_caches()) {
      metrics.gauge("spillway_jwks_keys", "Usable keys that were fetched from a jwks_url.")
          .add(cache.keys().size(), {{"issuer", issuer}});
      metrics.counter("spillway_jwks_fetches_total", "Requests to a jwks_url.")
          .add(cache.fetches() - cache.failed_fetches(),
               {{"issuer", issuer}, {"outcome", "fetched"}})
          .add(cache.failed_fetches(), {{"issuer", issuer}, {"outcome", "failed"}});
    }
  }

 private:
  static constexpr std::size_t kMaxJwksBytes = std::size_t{1} << 20;

  std::chrono::system_clock::time_point time_of_day() const override {
    return std::chrono::system_clock::now();
  }

  void fetch(const auth::JwksUrl& source, std::chrono::milliseconds timeout,
             std::function<void(Expected<std::string>)> on_body) override {
    http_.send(
        {.url = source.url,
         .headers = {"Accept: application/jwk-set+json, application/json"},
         .timeout = timeout,
         .max_body = kMaxJwksBytes,
         .ca_file = source.ca_file},
        [on_body = std::move(on_body)](Expected<transports::HttpClient::Response> response) {
          if (!response) return on_body(response.error());
          if (response->status == 200) return on_body(std::move(response->body));
          on_body(Failure{"it answered with the status " + std::to_string(response->status)});
        });
  }

  void run_in_background(std::function<void()> work, std::function<void()> on_done) override {
    runner_.run_token_work(std::move(work), std::move(on_done));
  }

  auth::AuthService& auth_;
  AuthCallbackRunner& runner_;
  transports::HttpClient http_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // a later feature may fail to start
};

}  // namespace

std::unique_ptr<Feature> make_tokens(const FeatureContext& context, auth::AuthService& auth,
                                     AuthCallbackRunner& runner) {
  return std::make_unique<TokensFeature>(context, auth, runner);
}

}  // namespace spillway::router
