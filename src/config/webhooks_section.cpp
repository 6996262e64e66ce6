#include "config/webhooks_section.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/sections.hpp"
#include "transports/http/http_client.hpp"

namespace spillway::config {
namespace {

constexpr std::size_t kMaxWebhookQueueLength = 255;
constexpr std::uint64_t kMaxWebhookRequests = 256;
constexpr std::size_t kMinSigningKeySize = 24;  // from the Standard Webhooks specification

// Receivers' libraries decode the secret, so any other form would sign with another key.
std::string signing_key_of(const ConfigTable& table, std::string_view secret) {
  constexpr std::string_view kPrefix = "whsec_";
  if (secret.starts_with(kPrefix)) secret.remove_prefix(kPrefix.size());
  const auto key = from_base64(secret);
  if (key && key->size() >= kMinSigningKeySize) return *key;
  table.refuse("secret",
               fmt::format("a webhook's secret must be at least {} bytes in base64, with or "
                           "without whsec_ in front: `openssl rand -base64 32` makes one",
                           kMinSigningKeySize));
}

Expected<bool> parse_starts_now(std::string_view after) {
  if (after == "now") return true;
  return Failure{R"(after: expected "now", not )" + quote(after)};
}

void check_queue(const ConfigTable& table, const webhooks::Settings& webhook,
                 const RealmConfig& realm) {
  const auto& streams = realm.streams.streams;
  const auto stream = std::ranges::find(streams, webhook.stream, &streams::StreamSettings::name);
  if (stream == streams.end()) {
    table.refuse("stream", "this realm has no [[realm.stream]] named " + quote(webhook.stream));
  }
  if (webhook.queue.size() > kMaxWebhookQueueLength) {
    table.refuse("queue", fmt::format("a queue's name may have {} bytes", kMaxWebhookQueueLength));
  }
  if (std::ranges::any_of(realm.webhooks, [&](const webhooks::Settings& earlier) {
        return earlier.stream == webhook.stream && earlier.queue == webhook.queue;
      })) {
    table.refuse("queue", fmt::format("two webhooks have the queue {}, so each would get only "
                                      "some events: give each a queue of its own",
                                      quote(webhook.queue)));
  }
  if (webhook.topic.empty()) return;
  if (const auto failure =
          wamp::check_uri(webhook.topic, {.strict = realm.strict_uris}, webhook.match)) {
    table.refuse("topic",
                 fmt::format("bad webhook topic {}: {}", quote(webhook.topic), failure->message));
  }
  if (!overlaps(*stream, webhook.match, webhook.topic)) {
    table.refuse("topic", fmt::format("stream {} stores no topic that {} matches",
                                      quote(webhook.stream), quote(webhook.topic)));
  }
}

webhooks::Settings read_webhook(ConfigTable& table, const RealmConfig& realm) {
  using namespace std::chrono_literals;
  webhooks::Settings webhook;
  assign(webhook.stream, table.text("stream"));
  assign(webhook.queue, table.text("queue"));
  assign(webhook.topic, table.text("topic"));
  const auto match = table.parsed("match", parse_match);
  assign(webhook.match, match);
  assign(webhook.starts_now, table.parsed("after", parse_starts_now));
  webhook.url = read_secret(table, "url");
  assign(webhook.ca_file, table.text("ca_file"));
  const std::string secret = read_secret(table, "secret");
  assign(webhook.timeout, table.duration("timeout", 1ms, 10min));
  assign(webhook.first_retry, table.duration("first_retry", 1ms, webhooks::kLongestRetryDelay));
  assign(webhook.max_attempts, table.integer("max_attempts", 1));
  assign(webhook.max_in_flight, table.integer("max_in_flight", 1, kMaxWebhookRequests));
  table.refuse_unknown_keys();

  if (webhook.stream.empty() || webhook.queue.empty() || webhook.url.empty()) {
    table.refuse("a webhook needs a stream, a queue and a url");
  }
  if (match && webhook.topic.empty()) table.refuse("match", "a webhook's match needs a topic");
  check_queue(table, webhook, realm);
  const auto host = transports::host_of_http_url(webhook.url);
  if (!host) table.refuse("url", "bad webhook url: " + host.error().message);
  webhook.host = *host;
  if (!secret.empty()) webhook.signing_key = signing_key_of(table, secret);
  if (!webhook.ca_file.empty()) {
    if (const auto text = read_text_file(webhook.ca_file); !text) {
      table.refuse("ca_file", text.error().message);
    }
  }
  return webhook;
}

}  // namespace

void read_webhooks(ConfigTable& table, RealmConfig& realm) {
  table.tables("webhook",
               [&](ConfigTable& inner) { realm.webhooks.push_back(read_webhook(inner, realm)); });
}

}  // namespace spillway::config
