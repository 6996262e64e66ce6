#include "webhooks/delivery.hpp"

#include <algorithm>
#include <cmath>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::webhooks {
namespace {

constexpr double kBackoffFactor = 3;
constexpr double kJitterShare = 0.25;  // so that events which failed together come back apart
constexpr std::chrono::seconds kMaxRetryAfter = std::chrono::days{1};

}  // namespace

Delivery Delivery::parse(std::string_view json) {
  Delivery delivery;
  delivery.body.reserve(json.size());
  wamp::for_each_item(Serializer::json, json, [&](std::string_view key, std::string_view value) {
    const auto read = [&](std::string_view name, std::uint64_t& field) {
      if (key == name) field = parse_number<std::uint64_t>(value).value_or(0);
      return key == name;
    };
    if (read(R"("delivery")", delivery.id)) return true;
    read(R"("sequence")", delivery.sequence);
    read(R"("publication")", delivery.publication);
    read(R"("attempt")", delivery.attempt);
    delivery.body.append(delivery.body.empty() ? "{" : ",").append(key).append(":").append(value);
    return true;
  });
  delivery.body += '}';
  return delivery;
}

transports::HttpClient::Request request_for(const Settings& settings, Delivery delivery,
                                            std::chrono::sys_seconds now) {
  // A restored stream uses its sequences again, and the publication tells the events apart.
  const std::string id = fmt::format("msg_{}_{}", delivery.sequence, delivery.publication);
  const auto timestamp = now.time_since_epoch().count();
  std::vector<std::string> headers{"Content-Type: application/json", "webhook-id: " + id,
                                   fmt::format("webhook-timestamp: {}", timestamp)};
  if (!settings.signing_key.empty()) {
    const std::string signed_text = fmt::format("{}.{}.{}", id, timestamp, delivery.body);
    headers.push_back("webhook-signature: v1," +
                      to_base64(crypto::hmac_sha256(settings.signing_key, signed_text)));
  }
  return {.url = settings.url,
          .body = std::move(delivery.body),
          .headers = std::move(headers),
          .timeout = settings.timeout,
          .ca_file = settings.ca_file};
}

Milliseconds retry_delay(const Settings& settings, std::uint64_t attempt, double jitter,
                         std::optional<std::chrono::seconds> retry_after) {
  const double grown = static_cast<double>(settings.first_retry.count()) *
                       std::pow(kBackoffFactor, static_cast<double>(attempt) - 1);
  const double longest = std::min(grown, static_cast<double>(kLongestRetryDelay.count()));
  const Milliseconds backoff{std::llround(longest * (1 - kJitterShare * jitter))};
  if (!retry_after) return backoff;
  return std::max<Milliseconds>(backoff, std::min(*retry_after, kMaxRetryAfter));
}

}  // namespace spillway::webhooks
